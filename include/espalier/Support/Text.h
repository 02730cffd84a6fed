// Makes text from data fit to show, to quote and to compare.

#ifndef ESPALIER_SUPPORT_TEXT_H
#define ESPALIER_SUPPORT_TEXT_H

#include <cstddef>
#include <string>
#include <string_view>

namespace espalier {

/// Safe for a terminal: control characters, marks that reorder text and bytes
/// that are not UTF-8 become escapes such as `\x1b`.
std::string printable(std::string_view text);

/// Printable, in single quotes, and cut short if it is long: for messages.
std::string inQuotes(std::string_view text);

/// A JSON string, with its quotes. It holds no control character, and a byte
/// that is not UTF-8 becomes U+FFFD.
std::string jsonString(std::string_view text);
void appendJsonString(std::string &out, std::string_view text);

/// Lower case, for Latin, Greek, Cyrillic, Armenian and Georgian letters.
std::string foldCase(std::string_view text);

} // namespace espalier

#endif
