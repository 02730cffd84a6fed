// Vectorised gradient sums and optimiser updates, compiled for each vector
// width.

#include "Kernels.h"

#include "espalier/Model/DeviceABI.h"

#include <cmath>

// A loop takes the vector width of the function that it is inlined into.
#define ESPALIER_INLINED [[gnu::always_inline]] inline

namespace espalier::kernels {
namespace {

using abi::adagradEpsilon, abi::adamBeta1, abi::adamBeta2, abi::adamEpsilon;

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

template <typename Real, Rule::Kind Kind, bool Decays>
ESPALIER_INLINED double applyRule(const Rule &rule, const Slice &slice) {
  auto *weights = static_cast<Real *>(slice.weights);
  auto *gradient = static_cast<Real *>(slice.gradient);
  auto *first = static_cast<Real *>(slice.first);
  auto *second = static_cast<Real *>(slice.second);
  const auto scale = Real(rule.gradientScale), rate = Real(rule.rate),
             decay = Real(rule.decay), shrink = Real(rule.shrink),
             momentum = Real(rule.momentum),
             varianceScale = Real(rule.varianceScale);
  const int64_t size = slice.size;
  Real squares = 0;
#pragma omp simd reduction(+ : squares)
  for (int64_t i = 0; i < size; ++i) {
    Real weight = weights[i], g = gradient[i] * scale;
    gradient[i] = 0;
    // An infinite weight is a mask, and does not decay.
    bool finite = std::abs(weight) < Real(INFINITY);
    Real decaying = finite ? weight : 0;
    if constexpr (Decays)
      g += decay * decaying;
    Real direction = g;
    if constexpr (Kind == Rule::Kind::Momentum) {
      direction = first[i] = momentum * first[i] + g;
    } else if constexpr (Kind == Rule::Kind::Adagrad) {
      Real sum = first[i] += g * g;
      direction = g / (std::sqrt(sum) + Real(adagradEpsilon));
    } else if constexpr (Kind == Rule::Kind::Adam) {
      Real mean = first[i] += Real(1 - adamBeta1) * (g - first[i]);
      Real variance = second[i] =
          Real(adamBeta2) * second[i] + Real(1 - adamBeta2) * g * g;
      direction =
          mean / (std::sqrt(variance) * varianceScale + Real(adamEpsilon));
    }
    Real change = rate * direction;
    if constexpr (Decays) {
      Real updated = weights[i] = (finite ? weight * shrink : weight) - change;
      change = std::abs(decaying) < Real(abi::leastMask)
                   ? change + decaying * (1 - shrink)
                   : updated * 0;
    } else {
      weights[i] = weight - change;
    }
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

#ifdef __x86_64__
template <auto Kernel>
[[gnu::target("avx512f")]] double withAvx512(const auto &...arguments) {
  return Kernel(arguments...);
}

template <auto Kernel>
[[gnu::target("avx2")]] double withAvx2(const auto &...arguments) {
  return Kernel(arguments...);
}
#endif

/// By hand, since clang's `target_clones` takes no template and fails to emit
/// some of the inline functions that a clone calls.
template <auto Kernel>
double withWidestVectors(const auto &...arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    return withAvx512<Kernel>(arguments...);
  if (__builtin_cpu_supports("avx2"))
    return withAvx2<Kernel>(arguments...);
#endif
  return Kernel(arguments...);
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
