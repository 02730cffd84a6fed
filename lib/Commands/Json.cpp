// The JSON form of numbers, tensors and evaluations.

#include "Json.h"

#include "espalier/Support/Text.h"
#include "espalier/Training/Evaluator.h"

#include <charconv>
#include <cmath>
#include <utility>

namespace espalier::commands {

Json &Json::raw(std::string_view value) {
  if (std::exchange(needsComma, true))
    text += ", ";
  text += value;
  return *this;
}

Json &Json::open(char bracket) {
  raw({&bracket, 1});
  needsComma = false;
  return *this;
}

Json &Json::close(char bracket) {
  text += bracket;
  needsComma = true;
  return *this;
}

Json &Json::key(std::string_view name) {
  string(name);
  text += ": ";
  needsComma = false;
  return *this;
}

Json &Json::string(std::string_view value) { return raw(jsonString(value)); }

Json &Json::real(double value, Precision precision) {
  if (!std::isfinite(value))
    return null();
  if (value == 0)
    return raw("0");
  char digits[32];
  char *end = precision == Precision::F32
                  ? std::to_chars(digits, std::end(digits), float(value)).ptr
                  : std::to_chars(digits, std::end(digits), value).ptr;
  return raw({digits, end});
}

Json &Json::tensor(const void *reals, Precision precision,
                   std::span<const int64_t> shape) {
  if (shape.empty())
    return real(loadReal(reals, precision, 0), precision);
  size_t stride = bytesOf(precision);
  for (int64_t size : shape.subspan(1))
    stride *= size;
  if (tensors) {
    std::scoped_lock lock(tensors->mutex);
    beginObject().key("$tensor").beginArray().integer(
        std::ssize(tensors->bytes));
    tensors->bytes.append(static_cast<const char *>(reals), shape[0] * stride);
    for (int64_t size : shape)
      integer(size);
    return endArray().endObject();
  }
  beginArray();
  for (int64_t i = 0; i < shape[0]; ++i)
    tensor(static_cast<const std::byte *>(reals) + i * stride, precision,
           shape.subspan(1));
  return endArray();
}

Json &Json::evaluation(const Evaluation &scores) {
  beginObject().key("examples").integer(scores.examples);
  key("loss").real(scores.loss.value_or(NAN));
  key("metrics").beginObject();
  for (const Evaluation::Metric &metric : scores.metrics)
    key(metric.name).real(metric.value);
  return endObject().endObject();
}

std::string Json::take() { return std::exchange(text, {}); }

} // namespace espalier::commands
