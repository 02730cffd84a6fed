// Writes JSON on one line, with numbers that round-trip.

#include "espalier/Support/JsonWriter.h"

#include "espalier/Support/Text.h"

#include <charconv>
#include <cmath>
#include <utility>

namespace espalier {
namespace {

template <typename Real>
JsonWriter &writeReal(JsonWriter &json, Real value) {
  if (!std::isfinite(value))
    return json.null();
  if (value == 0)
    return json.raw("0");
  char digits[32];
  return json.raw({digits, std::to_chars(digits, std::end(digits), value).ptr});
}

} // namespace

JsonWriter &JsonWriter::raw(std::string_view value) {
  if (std::exchange(needsComma, true))
    text += spacing == Spacing::Spaced ? ", " : ",";
  text += value;
  return *this;
}

JsonWriter &JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  needsComma = false;
  return *this;
}

JsonWriter &JsonWriter::close(char bracket) {
  text += bracket;
  needsComma = true;
  return *this;
}

JsonWriter &JsonWriter::key(std::string_view name) {
  string(name);
  text += spacing == Spacing::Spaced ? ": " : ":";
  needsComma = false;
  return *this;
}

JsonWriter &JsonWriter::string(std::string_view value) {
  return raw(jsonString(value));
}

JsonWriter &JsonWriter::real(double value) { return writeReal(*this, value); }
JsonWriter &JsonWriter::real(float value) { return writeReal(*this, value); }

std::string JsonWriter::take() { return std::exchange(text, {}); }

} // namespace espalier
