// Small operations on text that the readers share.

#include "Strings.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace espalier::data {

std::optional<Quoted> scanQuoted(std::string_view text) {
  char quote = text.front();
  for (size_t at = 1; (at = text.find(quote, at)) != std::string_view::npos;
       at += 2)
    if (at + 1 == text.size() || text[at + 1] != quote)
      return Quoted{text.substr(1, at - 1), quote};
  return std::nullopt;
}

bool allDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, isDigit);
}

std::vector<std::string_view> splitAtSpaces(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trimLeft(text); !text.empty(); text = trimLeft(text)) {
    size_t size = std::ranges::find_if(text, isSpace) - text.begin();
    words.push_back(text.substr(0, size));
    text.remove_prefix(size);
  }
  return words;
}

bool equalsIgnoringCase(std::string_view a, std::string_view b) {
  auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

char32_t takeCharacter(std::string_view &text) {
  auto lead = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80)
    return lead;
  size_t more = 1 + size_t{lead >= 0xE0} + size_t{lead >= 0xF0};
  if (lead < 0xC2 || lead > 0xF4 || text.size() < more)
    return notUtf8;
  char32_t character = lead & (0x3F >> more);
  for (char byte : text.substr(0, more)) {
    if ((byte & 0xC0) != 0x80)
      return notUtf8;
    character = character << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 4> least = {0, 0x80, 0x800, 0x10000};
  if (character < least[more] || character > 0x10FFFF ||
      (character >= 0xD800 && character <= 0xDFFF))
    return notUtf8;
  text.remove_prefix(more);
  return character;
}

void appendCharacter(std::string &out, char32_t character) {
  constexpr std::array<char32_t, 4> lead = {0, 0xC0, 0xE0, 0xF0};
  int more = int{character >= 0x80} + int{character >= 0x800} +
             int{character >= 0x10000};
  out += static_cast<char>(lead[more] | character >> (6 * more));
  while (more-- > 0)
    out += static_cast<char>(0x80 | (character >> (6 * more) & 0x3F));
}

std::string counted(uint64_t count, std::string_view singular,
                    std::string_view plural) {
  if (count == 1)
    return concat("1 ", singular);
  return plural.empty() ? concat(count, " ", singular, "s")
                        : concat(count, " ", plural);
}

std::string quotedList(const std::vector<std::string> &texts,
                       std::string_view conjunction) {
  constexpr size_t mostShown = 12;
  std::string out;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (i == mostShown)
      return concat(out, " ", conjunction, " ", texts.size() - i, " more");
    if (i > 0)
      out += i + 1 < texts.size() ? ", " : concat(" ", conjunction, " ");
    out += inQuotes(texts[i]);
  }
  return out;
}

std::string shapeText(const std::vector<int64_t> &shape) {
  std::string out = "[";
  for (int64_t size : shape)
    out += concat(out.size() > 1 ? ", " : "", size);
  return out + "]";
}

std::string realText(double number) {
  std::array<char, 32> digits{};
  char *begin = digits.data();
  return {begin, std::to_chars(begin, begin + digits.size(), number).ptr};
}

} // namespace espalier::data
