// Turns a target into the seed of a backward pass, and the input's gradient
// into a request. The two conversions are inverses, so a chain of learners
// passes on the gradient that backpropagation would.

#include "espalier/Learners/Differentiable.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace espalier::learn {
namespace {

/// The error e(x, y) of an output x against its target y.
double errorAt(ErrorKind kind, double x, double y) {
  if (kind == ErrorKind::Quadratic)
    return (x - y) * (x - y) / 2;
  return -y * std::log(x) - (1 - y) * std::log1p(-x);
}

/// For both errors, ∂e/∂x = (x - y) / spreadAt(x).
double spreadAt(ErrorKind kind, double x) {
  return kind == ErrorKind::Quadratic ? 1 : x * (1 - x);
}

/// Describes the first element that is not `allowed`; empty if all are.
template <typename Test>
std::string findStray(const Rows &rows, const char *what, Test allowed) {
  std::span values = valuesOf(rows);
  int64_t i = std::ranges::find_if_not(values, allowed) - values.begin();
  if (i == std::ssize(values))
    return "";
  return fmt::format("element {} of row {} of the {} is {}", i % rows.width,
                     i / rows.width, what, values[i]);
}

} // namespace

Signature Rule::signature(const std::string &description, int64_t inputs,
                          int64_t outputs) const {
  return {name.empty() ? description : name,
          inputs,
          outputs,
          outputs,
          error,
          average};
}

Differentiable::Differentiable(Signature described, double step)
    : Learner(std::move(described)), step(step) {
  if (!std::isfinite(step) || step < 0)
    fail(fmt::format("the step is {}, but must be finite and not negative",
                     step),
         ESPALIER_BAD_ARGUMENT);
}

void Differentiable::checkFinite(const Rows &rows, const char *what) const {
  std::string stray =
      findStray(rows, what, [](double x) { return std::isfinite(x); });
  if (!stray.empty())
    fail(stray + ", which is not finite; no part was updated");
}

void Differentiable::checkDomain(const Rows &rows, const char *what) const {
  if (signature.error != ErrorKind::CrossEntropy)
    return;
  std::string stray =
      findStray(rows, what, [](double x) { return x > 0 && x < 1; });
  if (!stray.empty())
    fail(stray + ", but under cross_entropy it must lie in (0, 1); keep it "
                 "there with a sigmoid, or use the quadratic error");
}

void Differentiable::failUpdate(const std::string &parameter) const {
  fail("the update of " + parameter + " is not finite; no part was updated");
}

Rows Differentiable::forward(const Batch &batch, Purpose purpose,
                             const Rows &input) {
  checkDomain(input, "input");
  currentPurpose = purpose;
  examples = batch.examples;
  lastInput = input;
  evaluate(batch, input, lastOutput);
  if (signature.targets > 0)
    checkDomain(lastOutput.view(), "output");
  return lastOutput.view();
}

double Differentiable::seedFromLoss() {
  std::ranges::fill(lastSeed.values(), 1);
  double sum = 0;
  for (double loss : lastOutput.values())
    sum += loss;
  return sum;
}

double Differentiable::seedFromTarget(const Rows &target) {
  if (int64_t count = lastOutput.view().count; target.count != count)
    fail(fmt::format("the target has {} rows, but the output has {}",
                     target.count, count),
         ESPALIER_BAD_ARGUMENT);
  checkFinite(target, "target");
  double weight = signature.average ? 1 / double(signature.outputs) : 1;
  double sum = 0;
  std::span x = lastOutput.values(), seed = lastSeed.values();
  for (size_t i = 0; i < x.size(); ++i) {
    double y = target.values[i];
    sum += errorAt(signature.error, x[i], y);
    seed[i] = weight * (x[i] - y) / spreadAt(signature.error, x[i]);
  }
  return weight * sum;
}

Learner::Reply Differentiable::backward(const Rows &target) {
  bool isLoss = signature.targets == 0;
  checkFinite(lastInput, "input");
  checkFinite(lastOutput.view(), isLoss ? "loss" : "output");
  lastSeed.reset(lastOutput.view().count, signature.outputs);
  double error = isLoss ? seedFromLoss() : seedFromTarget(target);

  request.reset(lastInput.count, signature.inputs);
  pullBack(lastInput, lastSeed.view(), request);
  double weight = signature.average ? double(signature.inputs) : 1;
  std::span values = request.values();
  for (size_t i = 0; i < values.size(); ++i) {
    double a = lastInput.values[i];
    values[i] = a - spreadAt(signature.error, a) * weight * values[i];
  }
  checkFinite(request.view(), "request");
  return {request.view(), error};
}

} // namespace espalier::learn
