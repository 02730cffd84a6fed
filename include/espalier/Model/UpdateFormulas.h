// The optimisers' formulas, which are PyTorch's. The runtime evaluates them on
// numbers, and the compiler on values of a kernel's IR.
//
// An `Element` is one element of a parameter in the course of an update:
//   constant(x)           a real
//   setting(which)        one of the step's constants
//   setWeight(x)
//   advance(state, next)  sets a state to `next` of it, and returns that

#ifndef ESPALIER_MODEL_UPDATEFORMULAS_H
#define ESPALIER_MODEL_UPDATEFORMULAS_H

#include "espalier/Model/DeviceABI.h"
#include "espalier/Support/WidestVectors.h"

#include <cmath>
#include <concepts>

namespace espalier::formulas {

using abi::Trained;
enum class State : uint8_t { First, Second };
enum class Setting : uint8_t { Momentum, VarianceScale };

// Values of the IR bring their own forms of these three.
ESPALIER_INLINED auto select(bool test, std::floating_point auto yes,
                             std::floating_point auto no) {
  return test ? yes : no;
}
ESPALIER_INLINED auto magnitude(std::floating_point auto x) {
  return std::abs(x);
}
ESPALIER_INLINED auto squareRoot(std::floating_point auto x) {
  return std::sqrt(x);
}

ESPALIER_INLINED auto isFinite(auto x) { return x * 0 == 0; }

/// Advances an element's state, and gives what the rate multiplies.
template <Trained::Kind Kind, typename Element, typename Real>
ESPALIER_INLINED Real directionOf(Element &e, Real g) {
  if constexpr (Kind == Trained::Momentum) {
    return e.advance(State::First, [&](Real old) {
      return e.setting(Setting::Momentum) * old + g;
    });
  } else if constexpr (Kind == Trained::Adagrad) {
    Real squares =
        e.advance(State::First, [&](Real old) { return old + g * g; });
    return g / (squareRoot(squares) + e.constant(abi::adagradEpsilon));
  } else if constexpr (Kind == Trained::Adam) {
    Real mean = e.advance(State::First, [&](Real old) {
      return old + e.constant(1 - abi::adamBeta1) * (g - old);
    });
    Real variance = e.advance(State::Second, [&](Real old) {
      return e.constant(abi::adamBeta2) * old +
             e.constant(1 - abi::adamBeta2) * g * g;
    });
    return mean / (squareRoot(variance) * e.setting(Setting::VarianceScale) +
                   e.constant(abi::adamEpsilon));
  } else {
    return g;
  }
}

/// A step's constants for one parameter: see `kernels::Rule`.
template <typename Real>
struct Step {
  Real gradientScale, rate, decay, shrink;
};

/// Updates a weight, and returns the change that the update's norm counts.
/// `direction` is one of the above. Without `Decays` the step has no decay.
template <bool Decays, typename Element, typename Real>
ESPALIER_INLINED Real update(Element &e, const Step<Real> &step, Real weight,
                             Real gradient, auto direction) {
  if constexpr (!Decays) {
    Real change = step.rate * direction(gradient * step.gradientScale);
    e.setWeight(weight - change);
    return change;
  } else {
    // An infinite weight is a mask, and does not decay.
    auto finite = isFinite(weight);
    Real decaying = select(finite, weight, e.constant(0));
    Real change = step.rate * direction(gradient * step.gradientScale +
                                        step.decay * decaying);
    Real updated = select(finite, weight * step.shrink, weight) - change;
    e.setWeight(updated);
    return select(magnitude(decaying) < e.constant(abi::leastMask),
                  change + decaying * (1 - step.shrink), updated * 0);
  }
}

} // namespace espalier::formulas

#endif
