// Vectorised gradient sums and optimiser updates, compiled for each vector
// width.

#include "espalier/Training/Kernels.h"

#include "espalier/Model/UpdateFormulas.h"
#include "espalier/Support/WidestVectors.h"

#include <cmath>
#include <utility>

namespace espalier::kernels {
namespace {

template <typename Sum, typename Real>
ESPALIER_INLINED Sum sumSquares(const Real *values, int64_t size) {
  Sum sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < size; ++i)
    sum += Sum(values[i]) * Sum(values[i]);
  return sum;
}

template <typename Real>
ESPALIER_INLINED double sumInto(void *total, std::span<void *const> others,
                                int64_t size) {
  // A block stays in the first-level cache from one loop to the next.
  constexpr int64_t block = 2048;
  double squares = 0;
  for (int64_t begin = 0; begin < size; begin += block) {
    int64_t count = std::min(block, size - begin);
    Real *sum = static_cast<Real *>(total) + begin;
    for (void *other : others) {
      Real *part = static_cast<Real *>(other) + begin;
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) {
        sum[i] += part[i];
        part[i] = 0;
      }
    }
    // Squares of floats can overflow, or vanish, where the floats do not.
    Real quick = sumSquares<Real>(sum, count);
    squares += std::isnormal(quick) ? quick : sumSquares<double>(sum, count);
  }
  return squares;
}

/// As `UpdateFormulas.h` wants it.
template <typename Real>
struct Element {
  Real *weights, *first, *second;
  Real momentum, varianceScale;
  int64_t i;

  ESPALIER_INLINED static Real constant(double x) { return Real(x); }
  ESPALIER_INLINED Real setting(formulas::Setting which) const {
    return which == formulas::Setting::Momentum ? momentum : varianceScale;
  }
  ESPALIER_INLINED void setWeight(Real x) const { weights[i] = x; }
  ESPALIER_INLINED Real advance(formulas::State state, auto next) const {
    Real &value = (state == formulas::State::First ? first : second)[i];
    return value = next(value);
  }
};

template <typename Real, Rule::Kind Kind, bool Decays>
ESPALIER_INLINED double applyRule(const Rule &rule, const Slice &slice) {
  auto *weights = static_cast<Real *>(slice.weights);
  auto *gradient = static_cast<Real *>(slice.gradient);
  auto *first = static_cast<Real *>(slice.first);
  auto *second = static_cast<Real *>(slice.second);
  const formulas::Step<Real> step = {Real(rule.gradientScale), Real(rule.rate),
                                     Real(rule.decay), Real(rule.shrink)};
  const auto momentum = Real(rule.momentum),
             varianceScale = Real(rule.varianceScale);
  const int64_t size = slice.size;
  Real squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int64_t i = 0; i < size; ++i) {
    Element<Real> e = {weights, first, second, momentum, varianceScale, i};
    Real change = formulas::update<Decays>(
        e, step, weights[i], std::exchange(gradient[i], 0),
        [&](Real g) { return formulas::directionOf<Kind>(e, g); });
    squares += change * change;
  }
  return squares;
}

template <typename Real, bool Decays>
ESPALIER_INLINED double applyAnyKind(const Rule &rule, const Slice &slice) {
  switch (rule.kind) {
  case Rule::Kind::Sgd:
    return applyRule<Real, Rule::Kind::Sgd, Decays>(rule, slice);
  case Rule::Kind::Momentum:
    return applyRule<Real, Rule::Kind::Momentum, Decays>(rule, slice);
  case Rule::Kind::Adagrad:
    return applyRule<Real, Rule::Kind::Adagrad, Decays>(rule, slice);
  case Rule::Kind::Adam:
    return applyRule<Real, Rule::Kind::Adam, Decays>(rule, slice);
  }
  return 0;
}

template <typename Real>
ESPALIER_INLINED double applyAnyRule(const Rule &rule, const Slice &slice) {
  return rule.decay != 0 || rule.shrink != 1
             ? applyAnyKind<Real, true>(rule, slice)
             : applyAnyKind<Real, false>(rule, slice);
}

} // namespace

double sumGradients(Precision precision, void *total,
                    std::span<void *const> others, int64_t size) {
  return precision == Precision::F32
             ? withWidestVectors<sumInto<float>>(total, others, size)
             : withWidestVectors<sumInto<double>>(total, others, size);
}

double update(Precision precision, const Rule &rule, const Slice &slice) {
  return precision == Precision::F32
             ? withWidestVectors<applyAnyRule<float>>(rule, slice)
             : withWidestVectors<applyAnyRule<double>>(rule, slice);
}

} // namespace espalier::kernels
