// The characters of UTF-8 text: decoding, encoding, letter case and width.

#ifndef ESPALIER_SUPPORT_UNICODE_H
#define ESPALIER_SUPPORT_UNICODE_H

#include <cstddef>
#include <string>
#include <string_view>

namespace espalier {

/// Removes one UTF-8 character from a text that is not empty, and returns it.
/// A byte that begins none is removed alone and gives `notUtf8`.
constexpr char32_t notUtf8 = 0xFFFFFFFF;
char32_t takeCharacter(std::string_view &text);
void appendCharacter(std::string &out, char32_t character);

/// Lower case, for Latin, Greek, Cyrillic, Armenian and Georgian letters.
std::string foldCase(std::string_view text);

/// The columns that a terminal gives to printable text.
size_t displayWidth(std::string_view text);

} // namespace espalier

#endif
