// Makes text from data fit to show, to quote and to compare.

#include "espalier/Support/Text.h"

#include "Strings.h"

#include <algorithm>
#include <array>

namespace espalier {
using namespace data;
namespace {

/// Whether a terminal would act on the character, or reorder text around it.
bool isControl(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069) || c == 0xFEFF;
}

void appendEscape(std::string &out, std::string_view prefix, char32_t code,
                  int digits) {
  out += prefix;
  while (digits-- > 0)
    out += "0123456789abcdef"[code >> (4 * digits) & 15];
}

/// Every `step`th character from `first` to `last` is a capital, and its small
/// letter is `shift` further on.
struct Capitals {
  char32_t first, last;
  int step, shift;
};

constexpr auto capitalRanges = std::to_array<Capitals>({
    // clang-format off
    {0x00C0, 0x00D6, 1, 32},  {0x00D8, 0x00DE, 1, 32},  {0x0100, 0x012E, 2, 1},
    {0x0130, 0x0130, 1, -199}, {0x0132, 0x0136, 2, 1},   {0x0139, 0x0147, 2, 1},
    {0x014A, 0x0176, 2, 1},   {0x0178, 0x0178, 1, -121}, {0x0179, 0x017D, 2, 1},
    {0x0181, 0x0181, 1, 210}, {0x0182, 0x0184, 2, 1},   {0x0186, 0x0186, 1, 206},
    {0x0187, 0x0187, 1, 1},   {0x0189, 0x018A, 1, 205}, {0x018B, 0x018B, 1, 1},
    {0x018E, 0x018E, 1, 79},  {0x018F, 0x018F, 1, 202}, {0x0190, 0x0190, 1, 203},
    {0x0191, 0x0191, 1, 1},   {0x0193, 0x0193, 1, 205}, {0x0194, 0x0194, 1, 207},
    {0x0196, 0x0196, 1, 211}, {0x0197, 0x0197, 1, 209}, {0x0198, 0x0198, 1, 1},
    {0x019C, 0x019C, 1, 211}, {0x019D, 0x019D, 1, 213}, {0x019F, 0x019F, 1, 214},
    {0x01A0, 0x01A4, 2, 1},   {0x01A6, 0x01A6, 1, 218}, {0x01A7, 0x01A7, 1, 1},
    {0x01A9, 0x01A9, 1, 218}, {0x01AC, 0x01AC, 1, 1},   {0x01AE, 0x01AE, 1, 218},
    {0x01AF, 0x01AF, 1, 1},   {0x01B1, 0x01B2, 1, 217}, {0x01B3, 0x01B5, 2, 1},
    {0x01B7, 0x01B7, 1, 219}, {0x01B8, 0x01B8, 1, 1},   {0x01BC, 0x01BC, 1, 1},
    {0x01C4, 0x01C4, 1, 2},   {0x01C5, 0x01C5, 1, 1},   {0x01C7, 0x01C7, 1, 2},
    {0x01C8, 0x01C8, 1, 1},   {0x01CA, 0x01CA, 1, 2},   {0x01CB, 0x01DB, 2, 1},
    {0x01DE, 0x01EE, 2, 1},   {0x01F1, 0x01F1, 1, 2},   {0x01F2, 0x01F4, 2, 1},
    {0x01F6, 0x01F6, 1, -97}, {0x01F7, 0x01F7, 1, -56}, {0x01F8, 0x021E, 2, 1},
    {0x0220, 0x0220, 1, -130}, {0x0222, 0x0232, 2, 1},   {0x023A, 0x023A, 1, 10795},
    {0x023B, 0x023B, 1, 1},   {0x023D, 0x023D, 1, -163}, {0x023E, 0x023E, 1, 10792},
    {0x0241, 0x0241, 1, 1},   {0x0243, 0x0243, 1, -195}, {0x0244, 0x0244, 1, 69},
    {0x0245, 0x0245, 1, 71},  {0x0246, 0x024E, 2, 1},   {0x0370, 0x0372, 2, 1},
    {0x0376, 0x0376, 1, 1},   {0x037F, 0x037F, 1, 116}, {0x0386, 0x0386, 1, 38},
    {0x0388, 0x038A, 1, 37},  {0x038C, 0x038C, 1, 64},  {0x038E, 0x038F, 1, 63},
    {0x0391, 0x03A1, 1, 32},  {0x03A3, 0x03AB, 1, 32},  {0x03CF, 0x03CF, 1, 8},
    {0x03D8, 0x03EE, 2, 1},   {0x03F4, 0x03F4, 1, -60}, {0x03F7, 0x03F7, 1, 1},
    {0x03F9, 0x03F9, 1, -7},  {0x03FA, 0x03FA, 1, 1},   {0x03FD, 0x03FF, 1, -130},
    {0x0400, 0x040F, 1, 80},  {0x0410, 0x042F, 1, 32},  {0x0460, 0x0480, 2, 1},
    {0x048A, 0x04BE, 2, 1},   {0x04C0, 0x04C0, 1, 15},  {0x04C1, 0x04CD, 2, 1},
    {0x04D0, 0x052E, 2, 1},   {0x0531, 0x0556, 1, 48},  {0x10A0, 0x10C5, 1, 7264},
    {0x10C7, 0x10C7, 1, 7264}, {0x10CD, 0x10CD, 1, 7264}, {0x1C90, 0x1CBA, 1, -3008},
    {0x1CBD, 0x1CBF, 1, -3008}, {0x1E00, 0x1E94, 2, 1},   {0x1E9E, 0x1E9E, 1, -7615},
    {0x1EA0, 0x1EFE, 2, 1},   {0x1F08, 0x1F0F, 1, -8},  {0x1F18, 0x1F1D, 1, -8},
    {0x1F28, 0x1F2F, 1, -8},  {0x1F38, 0x1F3F, 1, -8},  {0x1F48, 0x1F4D, 1, -8},
    {0x1F59, 0x1F5F, 2, -8},  {0x1F68, 0x1F6F, 1, -8},  {0x1F88, 0x1F8F, 1, -8},
    {0x1F98, 0x1F9F, 1, -8},  {0x1FA8, 0x1FAF, 1, -8},  {0x1FB8, 0x1FB9, 1, -8},
    {0x1FBA, 0x1FBB, 1, -74}, {0x1FBC, 0x1FBC, 1, -9},  {0x1FC8, 0x1FCB, 1, -86},
    {0x1FCC, 0x1FCC, 1, -9},  {0x1FD8, 0x1FD9, 1, -8},  {0x1FDA, 0x1FDB, 1, -100},
    {0x1FE8, 0x1FE9, 1, -8},  {0x1FEA, 0x1FEB, 1, -112}, {0x1FEC, 0x1FEC, 1, -7},
    {0x1FF8, 0x1FF9, 1, -128}, {0x1FFA, 0x1FFB, 1, -126}, {0x1FFC, 0x1FFC, 1, -9},
    {0xFF21, 0xFF3A, 1, 32},
    // clang-format on
});

char32_t lowerCase(char32_t c) {
  const auto *range =
      std::ranges::lower_bound(capitalRanges, c, {}, &Capitals::last);
  bool capital = range != capitalRanges.end() && c >= range->first &&
                 (c - range->first) % range->step == 0;
  return capital ? c + range->shift : c;
}

bool isGreek(char32_t c) {
  return (c >= 0x386 && c <= 0x3FF && c != 0x387) ||
         (c >= 0x1F00 && c <= 0x1FFC);
}

bool beginsWithGreek(std::string_view text) {
  return !text.empty() && isGreek(takeCharacter(text));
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
      appendEscape(out, "\\x", byte, 2);
    else if (isControl(c))
      appendEscape(out, "\\u", c, 4);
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
  return concat("'", printable(text), rest.empty() ? "'" : "...'");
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
      appendEscape(out, "\\u", c, 4);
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
      appendCharacter(out, lowerCase(c));
    previous = c;
  }
  return out;
}

} // namespace espalier
