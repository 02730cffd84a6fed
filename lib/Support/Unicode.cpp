// The characters of UTF-8 text, through utf8proc.

#include "espalier/Support/Unicode.h"

#include <utf8proc.h>

#include <array>

namespace espalier {
namespace {

/// Weights files hold vocabularies that were folded in these blocks alone.
/// Folding any other character, such as U+2163 (the numeral IV), would send a
/// word to another row than the one that it was trained in.
bool isFolded(char32_t c) {
  return c <= 0x24F || (c >= 0x370 && c <= 0x556) ||
         (c >= 0x10A0 && c <= 0x10CD) || (c >= 0x1C90 && c <= 0x1CBF) ||
         (c >= 0x1E00 && c <= 0x1FFF) || (c >= 0xFF21 && c <= 0xFF3A);
}

bool isGreek(char32_t c) {
  return (c >= 0x386 && c <= 0x3FF && c != 0x387) ||
         (c >= 0x1F00 && c <= 0x1FFC);
}

bool beginsWithGreek(std::string_view text) {
  return !text.empty() && isGreek(takeCharacter(text));
}

} // namespace

char32_t takeCharacter(std::string_view &text) {
  utf8proc_int32_t character = 0;
  utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t *>(text.data()),
                       std::ssize(text), &character);
  text.remove_prefix(size < 0 ? 1 : size);
  return size < 0 ? notUtf8 : character;
}

void appendCharacter(std::string &out, char32_t character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(reinterpret_cast<const char *>(bytes.data()),
             utf8proc_encode_char(character, bytes.data()));
}

std::string foldCase(std::string_view text) {
  constexpr char32_t capitalSigma = 0x3A3, finalSigma = 0x3C2;
  std::string out;
  char32_t previous = 0;
  while (!text.empty()) {
    char byte = text.front();
    char32_t c = takeCharacter(text);
    if (c == notUtf8)
      out += byte;
    else if (c < 0x80)
      out += c >= 'A' && c <= 'Z' ? static_cast<char>(c + 'a' - 'A') : byte;
    else if (c == capitalSigma && isGreek(previous) && !beginsWithGreek(text))
      appendCharacter(out, finalSigma);
    else
      appendCharacter(out, isFolded(c) ? utf8proc_tolower(c) : c);
    previous = c;
  }
  return out;
}

size_t displayWidth(std::string_view text) {
  size_t width = 0;
  while (!text.empty())
    width += utf8proc_charwidth(takeCharacter(text));
  return width;
}

} // namespace espalier
