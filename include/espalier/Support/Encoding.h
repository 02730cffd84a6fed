// Turns the bytes of a file into UTF-8.

#ifndef ESPALIER_SUPPORT_ENCODING_H
#define ESPALIER_SUPPORT_ENCODING_H

#include <optional>
#include <string>
#include <string_view>

namespace espalier {

/// Whether the system's iconv can decode it.
bool isEncoding(const std::string &name);

/// The encoding that a byte-order mark at the start of `bytes` names.
std::optional<std::string> encodingOfMark(std::string_view bytes);

/// Converts `text` from `encoding`, for which `isEncoding` holds, to UTF-8. If
/// that fails, returns the place in `text` up to which it is converted.
std::optional<size_t> decode(std::string &text, const std::string &encoding);

} // namespace espalier

#endif
