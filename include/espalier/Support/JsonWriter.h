// Writes JSON on one line, with numbers that round-trip.

#ifndef ESPALIER_SUPPORT_JSONWRITER_H
#define ESPALIER_SUPPORT_JSONWRITER_H

#include <cstdint>
#include <string>
#include <string_view>

namespace espalier {

/// Puts in the commas by itself.
class JsonWriter {
public:
  /// Whether a space follows each comma and colon.
  enum class Spacing : uint8_t { Spaced, Compact };
  explicit JsonWriter(Spacing spacing = Spacing::Spaced) : spacing(spacing) {}

  JsonWriter &beginObject() { return open('{'); }
  JsonWriter &endObject() { return close('}'); }
  JsonWriter &beginArray() { return open('['); }
  JsonWriter &endArray() { return close(']'); }
  JsonWriter &key(std::string_view name);

  JsonWriter &null() { return raw("null"); }
  JsonWriter &boolean(bool value) { return raw(value ? "true" : "false"); }
  JsonWriter &integer(int64_t value) { return raw(std::to_string(value)); }
  /// The shortest text that reads back the same; null if it is not finite.
  JsonWriter &real(double value);
  JsonWriter &real(float value);
  JsonWriter &string(std::string_view value);
  /// A value that is JSON already.
  JsonWriter &raw(std::string_view value);

  /// Hands over the text so far. Writing goes on from where it was.
  std::string take();
  /// The same, with a newline.
  std::string takeLine() { return take() + '\n'; }

private:
  JsonWriter &open(char bracket);
  JsonWriter &close(char bracket);

  Spacing spacing;
  std::string text;
  bool needsComma = false;
};

} // namespace espalier

#endif
