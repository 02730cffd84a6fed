// Words texts, numbers, lists and tables for people.

#include "espalier/Support/Text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace espalier {
namespace {

/// Whether a terminal would act on the character, or reorder text around it.
bool isControl(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069) || c == 0xFEFF;
}

std::string enumerate(const std::vector<std::string> &items,
                      std::string_view conjunction) {
  if (items.size() < 2)
    return items.empty() ? "" : items.front();
  return fmt::format("{} {} {}",
                     fmt::join(items.begin(), items.end() - 1, ", "),
                     conjunction, items.back());
}

} // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    auto byte = static_cast<unsigned char>(text.front());
    char32_t c = takeCharacter(text);
    if (c == '\n' || c == '\t')
      out += c == '\n' ? "\\n" : "\\t";
    else if (c == notUtf8 || (c < 0x80 && isControl(c)))
      out += fmt::format("\\x{:02x}", byte);
    else if (isControl(c))
      out += fmt::format("\\u{:04x}", uint32_t{c});
    else
      appendCharacter(out, c);
  }
  return out;
}

std::string inQuotes(std::string_view text) {
  constexpr int mostCharacters = 60;
  std::string_view rest = text;
  for (int i = 0; i < mostCharacters && !rest.empty(); ++i)
    takeCharacter(rest);
  text.remove_suffix(rest.size());
  return fmt::format("'{}{}", printable(text), rest.empty() ? "'" : "...'");
}

void appendJsonString(std::string &out, std::string_view text) {
  out += '"';
  while (!text.empty()) {
    char32_t c = takeCharacter(text);
    if (c == '"' || c == '\\')
      out += '\\';
    if (c == '\n' || c == '\t')
      out += c == '\n' ? "\\n" : "\\t";
    else if (isControl(c))
      out += fmt::format("\\u{:04x}", uint32_t{c});
    else
      appendCharacter(out, c == notUtf8 ? 0xFFFD : c);
  }
  out += '"';
}

std::string jsonString(std::string_view text) {
  std::string out;
  appendJsonString(out, text);
  return out;
}

std::string counted(int64_t count, std::string_view singular,
                    std::string_view plural) {
  if (count != 1 && !plural.empty())
    return fmt::format("{} {}", count, plural);
  return fmt::format("{} {}{}", count, singular, count == 1 ? "" : "s");
}

std::string rounded(double value, int digits) {
  // Adding zero turns -0 into 0.
  return std::isnan(value) ? "nan"
                           : fmt::format("{:.{}g}", value + 0.0, digits);
}

std::string realText(double number) {
  std::array<char, 32> digits{};
  char *begin = digits.data();
  return {begin, std::to_chars(begin, begin + digits.size(), number).ptr};
}

std::string shapeText(const std::vector<int64_t> &shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string listAlternatives(const std::vector<std::string> &names) {
  return enumerate(names, "or");
}

std::string quotedList(const std::vector<std::string> &texts,
                       std::string_view conjunction) {
  constexpr size_t mostShown = 12;
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min(texts.size(), mostShown); ++i)
    items.push_back(inQuotes(texts[i]));
  if (texts.size() > mostShown)
    items.push_back(fmt::format("{} more", texts.size() - mostShown));
  return enumerate(items, conjunction);
}

std::string tabulate(const std::vector<std::vector<std::string>> &rows) {
  std::vector<size_t> widths;
  for (const auto &row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t c = 0; c + 1 < row.size(); ++c)
      widths[c] = std::max(widths[c], displayWidth(row[c]));
  }
  std::string text;
  for (const auto &row : rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      text += row[c];
      if (c + 1 < row.size())
        text.append(widths[c] - displayWidth(row[c]) + 2, ' ');
    }
    text += '\n';
  }
  return text;
}

} // namespace espalier
