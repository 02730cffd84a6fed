// Reads option values, and knows the optimisers' defaults and the schedules.

#include "espalier/Training/Options.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

namespace espalier {
namespace {

template <typename Number>
bool parseWhole(std::string_view text, Number &value) {
  auto [stop, status] =
      std::from_chars(text.data(), text.data() + text.size(), value);
  return status == std::errc() && stop == text.data() + text.size();
}

[[noreturn]] void reject(const std::string &expected, std::string_view text) {
  throw InvalidOption("expected " + expected + ", found " + inQuotes(text));
}

} // namespace

int64_t parseInteger(std::string_view text, int64_t least, int64_t most) {
  int64_t value = 0;
  if (!parseWhole(text, value) || value < least || value > most)
    reject("a whole number from " + std::to_string(least) + " to " +
               std::to_string(most),
           text);
  return value;
}

double parseAmount(std::string_view text) {
  double value = 0;
  if (!parseWhole(text, value) || !std::isfinite(value) || value < 0)
    reject("a finite number that is not negative", text);
  return value;
}

int parseChoice(std::string_view text,
                const std::vector<std::string> &choices) {
  auto found = std::ranges::find(choices, text);
  if (found == choices.end())
    reject(listAlternatives(choices), text);
  return int(found - choices.begin());
}

void OptimizerOptions::set(std::string_view name, std::string_view text) {
  if (name == "optimizer")
    kind =
        OptimizerKind(parseChoice(text, {std::begin(names), std::end(names)}));
  else if (name == "lr")
    lr = parseAmount(text);
  else if (name == "momentum")
    momentum = parseAmount(text);
  else if (name == "decay")
    decay = parseAmount(text);
  else
    reject("optimizer, lr, momentum or decay", name);
}

OptimizerOptions
OptimizerOptions::overriddenBy(const ParameterDecl &parameter) const {
  OptimizerOptions result = *this;
  for (const auto &[name, text] : parameter.options) {
    try {
      result.set(name, text);
    } catch (const InvalidOption &error) {
      throw InvalidOption("option " + name + " of parameter " + parameter.name +
                          ": " + error.what());
    }
  }
  return result;
}

double OptimizerOptions::learningRate() const {
  return lr.value_or(kind == OptimizerKind::Adagrad ? 1e-2 : 1e-3);
}

double OptimizerOptions::weightDecay() const {
  return decay.value_or(kind == OptimizerKind::AdamW ? 1e-2 : 0);
}

double Schedule::factor(int64_t step, int64_t epoch, int64_t totalSteps) const {
  double rise = step < warmup ? double(step + 1) / double(warmup) : 1;
  double done = std::clamp(double(step - warmup) /
                               std::max(double(totalSteps - warmup), 1.0),
                           0.0, 1.0);
  int64_t drops = epoch / stepSize;
  switch (kind) {
  case Kind::Constant:
    break;
  case Kind::Step:
    return rise * std::pow(gamma, drops);
  case Kind::Cosine:
    return rise * (1 + std::cos(std::numbers::pi * done)) / 2;
  case Kind::Linear:
    return rise * (1 - done);
  }
  return rise;
}

} // namespace espalier
