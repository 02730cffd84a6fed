// The form of a diagnostic that points into a file.

#include "espalier/Support/Diagnostic.h"

#include "espalier/Support/Error.h"
#include "espalier/Support/Text.h"
#include "espalier/Support/Unicode.h"

#include <fmt/format.h>

#include <algorithm>

namespace espalier {
namespace {

bool continuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

size_t countCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, continuesCharacter);
}

std::string shown(std::string_view piece) {
  std::string text(piece);
  std::ranges::replace(text, '\t', ' ');
  return printable(text);
}

} // namespace

std::string diagnostic(std::string_view file, int64_t lineNumber,
                       std::string_view line, size_t offset,
                       std::string_view message, std::string_view severity) {
  constexpr size_t shownBefore = 60, shownWidth = 100;
  offset = std::min(offset, line.size());
  size_t begin = offset > shownBefore && line.size() > shownWidth
                     ? offset - shownBefore
                     : 0;
  size_t end = std::min(line.size(), begin + shownWidth);
  while (begin < offset && continuesCharacter(line[begin]))
    ++begin;
  while (end > offset && end < line.size() && continuesCharacter(line[end]))
    --end;
  std::string left =
      (begin > 0 ? "..." : "") + shown(line.substr(begin, offset - begin));
  std::string right = shown(line.substr(offset, end - offset)) +
                      (end < line.size() ? "..." : "");
  return fmt::format("{}:{}:{}: {}: {}\n{}{}\n{:>{}}", printable(file),
                     lineNumber, countCharacters(line.substr(0, offset)) + 1,
                     severity, message, left, right, '^',
                     displayWidth(left) + 1);
}

void failInFile(std::string_view file, std::string_view message) {
  throw Error(fmt::format("{}: error: {}", printable(file), message));
}

} // namespace espalier
