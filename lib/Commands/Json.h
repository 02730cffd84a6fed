// Writes results as JSON, on one line, with numbers that round-trip.

#ifndef ESPALIER_LIB_COMMANDS_JSON_H
#define ESPALIER_LIB_COMMANDS_JSON_H

#include "Capture.h"
#include "espalier/Model/Schema.h"

#include <span>
#include <string_view>

namespace espalier {
struct Evaluation;
} // namespace espalier

namespace espalier::commands {

/// Puts in the commas by itself.
class Json {
public:
  explicit Json(RawTensors *tensors = Capture::rawTensors())
      : tensors(tensors) {}

  Json &beginObject() { return open('{'); }
  Json &endObject() { return close('}'); }
  Json &beginArray() { return open('['); }
  Json &endArray() { return close(']'); }
  Json &key(std::string_view name);

  Json &null() { return raw("null"); }
  Json &boolean(bool value) { return raw(value ? "true" : "false"); }
  Json &integer(int64_t value) { return raw(std::to_string(value)); }
  /// The shortest text that reads back the same; null if it is not finite.
  Json &real(double value, Precision precision = Precision::F64);
  Json &string(std::string_view value);
  /// Nested arrays, from row-major reals; or their place among the raw tensors.
  Json &tensor(const void *reals, Precision precision,
               std::span<const int64_t> shape);
  Json &evaluation(const Evaluation &scores);
  /// A value that is JSON already.
  Json &raw(std::string_view value);

  /// Hands over the text so far. Writing goes on from where it was.
  std::string take();
  /// The same, with a newline.
  std::string takeLine() { return take() + '\n'; }

private:
  Json &open(char bracket);
  Json &close(char bracket);

  RawTensors *tensors;
  std::string text;
  bool needsComma = false;
};

} // namespace espalier::commands

#endif
