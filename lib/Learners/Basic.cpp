// Wires, activations, and the two learners with weights of their own.

#include "espalier/Learners/Basic.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace espalier::learn {
namespace {

void checkRange(std::string_view learner, int64_t width) {
  if (width < 0 || width > INT32_MAX)
    refuse(printable(learner) + " cannot have width " + std::to_string(width) +
           "; expected 0 to " + std::to_string(INT32_MAX));
}

/// Each output is the sum of the inputs that are wired to it.
class Wiring final : public Differentiable {
public:
  struct Bundle {
    int64_t from, to, width;
  };

  /// It `permutes` if each input and each output has exactly one wire.
  Wiring(Signature signature, std::vector<Bundle> bundles, bool permutes)
      : Differentiable(std::move(signature), 0), bundles(std::move(bundles)),
        permutes(permutes) {}

  std::unique_ptr<Learner> clone() const override {
    return std::make_unique<Wiring>(signature, bundles, permutes);
  }

  Reply backward(const Rows &target) override {
    Reply reply = Differentiable::backward(target);
    // A permutation requests its target exactly, which the general formula
    // would give only up to rounding.
    if (permutes) {
      std::ranges::fill(request.values(), 0);
      carry(target, &Bundle::to, request, &Bundle::from);
    }
    return reply;
  }

private:
  void evaluate(const Batch &, const Rows &input, Matrix &output) override {
    output.reset(input.count, signature.outputs);
    carry(input, &Bundle::from, output, &Bundle::to);
  }

  void pullBack(const Rows &, const Rows &seed, Matrix &gradient) override {
    carry(seed, &Bundle::to, gradient, &Bundle::from);
  }

  void carry(const Rows &source, int64_t Bundle::*start, Matrix &sink,
             int64_t Bundle::*end) const {
    for (int64_t r = 0; r < source.count; ++r)
      for (const Bundle &bundle : bundles)
        for (int64_t i = 0; i < bundle.width; ++i)
          sink.row(r)[bundle.*end + i] +=
              source.values[r * source.width + bundle.*start + i];
  }

  std::vector<Bundle> bundles;
  bool permutes;
};

struct Function {
  std::string_view name;
  double (*value)(double);
  double (*slope)(double);
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normalMass(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
double normalDensity(double x) {
  return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi);
}

/// Each has the value and the slope of the language's built-in, also where the
/// slope jumps.
constexpr Function functions[] = {
    {"sigmoid", sigmoid, [](double x) { return sigmoid(x) * sigmoid(-x); }},
    {"tanh", [](double x) { return std::tanh(x); },
     [](double x) { return 1 - std::tanh(x) * std::tanh(x); }},
    {"relu", [](double x) { return x < 0 ? 0 : x; },
     [](double x) { return double(x > 0); }},
    {"softplus",
     [](double x) {
       return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
     },
     sigmoid},
    {"gelu", [](double x) { return x * normalMass(x); },
     [](double x) { return normalMass(x) + x * normalDensity(x); }},
    {"exp", [](double x) { return std::exp(x); },
     [](double x) { return std::exp(x); }},
    {"log", [](double x) { return std::log(x); },
     [](double x) { return 1 / x; }},
    {"log1p", [](double x) { return std::log1p(x); },
     [](double x) { return 1 / (1 + x); }},
    {"sqrt", [](double x) { return std::sqrt(x); },
     [](double x) { return 0.5 / std::sqrt(x); }},
    {"abs", [](double x) { return std::abs(x); },
     [](double x) { return double(x > 0) - double(x < 0); }},
    {"sin", [](double x) { return std::sin(x); },
     [](double x) { return std::cos(x); }},
    {"cos", [](double x) { return std::cos(x); },
     [](double x) { return -std::sin(x); }},
};

class Activation final : public Differentiable {
public:
  Activation(Signature signature, const Function &function)
      : Differentiable(std::move(signature), 0), function(function) {}

  std::unique_ptr<Learner> clone() const override {
    return std::make_unique<Activation>(signature, function);
  }

private:
  void evaluate(const Batch &, const Rows &input, Matrix &output) override {
    output.reset(input.count, input.width);
    std::ranges::transform(valuesOf(input), output.row(0), function.value);
  }

  void pullBack(const Rows &input, const Rows &seed,
                Matrix &gradient) override {
    std::ranges::transform(
        valuesOf(input), valuesOf(seed), gradient.row(0),
        [&](double x, double adjoint) { return adjoint * function.slope(x); });
  }

  const Function &function;
};

/// A scale or a bias. Each weight adds to one output: a scale's after it is
/// multiplied by one input, and a bias's as it is.
class Weighted final : public Differentiable {
public:
  Weighted(Signature signature, double step, std::shared_ptr<Weights> weights)
      : Differentiable(std::move(signature), step),
        weights(std::move(weights)) {}

  std::unique_ptr<Learner> clone() const override {
    return std::make_unique<Weighted>(signature, step, weights);
  }

  void commit() noexcept override {
    for (size_t k = 0; updates() && k < pending.size(); ++k)
      weights->values[k] -= rate() * pending[k];
  }

  const std::shared_ptr<Weights> weights;

private:
  /// Calls `visit` with each row, and each weight's number, input and output.
  template <typename Visit>
  void forEachTerm(int64_t rows, Visit visit) const {
    bool isMatrix = weights->shape.size() == 2;
    int64_t terms = isMatrix ? signature.inputs : 1;
    for (int64_t r = 0; r < rows; ++r)
      for (int64_t to = 0; to < signature.outputs; ++to)
        for (int64_t term = 0; term < terms; ++term)
          visit(r, to * terms + term, isMatrix ? term : to, to);
  }

  static double factor(const Rows &input, int64_t r, int64_t from) {
    return input.width > 0 ? input.values[r * input.width + from] : 1;
  }

  void evaluate(const Batch &, const Rows &input, Matrix &output) override {
    output.reset(input.count, signature.outputs);
    forEachTerm(input.count, [&](auto r, auto k, auto from, auto to) {
      output.row(r)[to] += weights->values[k] * factor(input, r, from);
    });
  }

  void pullBack(const Rows &input, const Rows &seed,
                Matrix &gradient) override {
    pending.assign(weights->values.size(), 0);
    forEachTerm(input.count, [&](auto r, auto k, auto from, auto to) {
      double adjoint = seed.values[r * seed.width + to];
      pending[k] += adjoint * factor(input, r, from);
      if (input.width > 0)
        gradient.row(r)[from] += adjoint * weights->values[k];
    });
    for (size_t k = 0; updates() && k < pending.size(); ++k)
      if (!std::isfinite(weights->values[k] - rate() * pending[k]))
        failUpdate("its weights");
  }

  std::vector<double> pending;
};

std::unique_ptr<Learner> makeWeighted(const std::string &kind, Weights weights,
                                      int64_t inputs, int64_t outputs,
                                      const Rule &rule) {
  if (!std::ranges::all_of(weights.values,
                           [](double w) { return std::isfinite(w); }))
    refuse("the weights of " + kind + " must be finite");
  std::string type =
      "real" + (weights.shape.empty() ? "" : shapeText(weights.shape));
  return std::make_unique<Weighted>(
      rule.signature(kind + "(" + type + ")", inputs, outputs), rule.step,
      std::make_shared<Weights>(std::move(weights)));
}

} // namespace

std::unique_ptr<Learner> makeWiring(std::string_view kind, int64_t n,
                                    const Rule &rule) {
  checkRange(kind, n);
  auto make = [&](int64_t inputs, int64_t outputs,
                  std::vector<Wiring::Bundle> bundles) {
    std::string name = std::string(kind) + "(" + std::to_string(n) + ")";
    return std::make_unique<Wiring>(rule.signature(name, inputs, outputs),
                                    std::move(bundles), kind == "identity");
  };
  if (kind == "identity")
    return make(n, n, {{0, 0, n}});
  if (kind == "copy")
    return make(n, 2 * n, {{0, 0, n}, {0, n, n}});
  if (kind == "add")
    return make(2 * n, n, {{0, 0, n}, {n, 0, n}});
  if (kind == "zero")
    return make(0, n, {});
  if (kind == "discard")
    return make(n, 0, {});
  refuse("there is no wiring " + inQuotes(kind) +
         "; expected identity, copy, add, zero or discard");
}

std::unique_ptr<Learner> makeSwap(int64_t m, int64_t n, const Rule &rule) {
  checkRange("swap", m);
  checkRange("swap", n);
  std::string name =
      "swap(" + std::to_string(m) + ", " + std::to_string(n) + ")";
  return std::make_unique<Wiring>(
      rule.signature(name, m + n, m + n),
      std::vector<Wiring::Bundle>{{0, n, m}, {m, 0, n}}, true);
}

std::unique_ptr<Learner> makeActivation(std::string_view name, int64_t width,
                                        const Rule &rule) {
  checkRange("activation", width);
  std::string known;
  for (const Function &function : functions) {
    if (function.name == name)
      return std::make_unique<Activation>(
          rule.signature("activation(" + std::string(name) + ")", width, width),
          function);
    known += (known.empty() ? "" : ", ") + std::string(function.name);
  }
  refuse("there is no activation " + inQuotes(name) + "; expected one of " +
         known);
}

std::unique_ptr<Learner> makeScale(Weights weights, const Rule &rule) {
  Shape shape = weights.shape;
  if (shape.size() > 2 || weights.values.empty())
    refuse("the weights of scale must be a scalar, a vector or a matrix, and "
           "not empty");
  return makeWeighted("scale", std::move(weights),
                      shape.empty() ? 1 : shape.back(),
                      shape.empty() ? 1 : shape.front(), rule);
}

std::unique_ptr<Learner> makeBias(Weights weights, const Rule &rule) {
  int64_t width = std::ssize(weights.values);
  if (weights.shape.size() > 1 || width == 0)
    refuse("the weights of bias must be a scalar or a vector, and not empty");
  return makeWeighted("bias", std::move(weights), 0, width, rule);
}

const Weights *weightsOf(const Learner &learner) {
  const auto *weighted = dynamic_cast<const Weighted *>(&learner);
  return weighted ? weighted->weights.get() : nullptr;
}

} // namespace espalier::learn
