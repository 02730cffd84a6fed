// How a program that probes for faults says where a number that is not finite
// came from.

#ifndef ESPALIER_MODEL_FAULT_H
#define ESPALIER_MODEL_FAULT_H

#include <cstdint>

namespace espalier {

/// Each real value has an int64_t beside it: 0 if it is finite, and otherwise
/// a severity and an origin. Of several, the greatest is the one to blame, so
/// the origin counts sites and places downwards.
struct Fault {
  enum Severity : uint8_t {
    Finite,
    /// Infinities that the model or its data hold on purpose, such as a mask.
    GivenNegative,
    GivenPositive,
    Infinite,
    NotANumber,
  };

  static constexpr int severityShift = 56;
  static constexpr int64_t originMask = (int64_t{1} << severityShift) - 1;
  /// An origin is `originMask`, less each of these times its number.
  static constexpr int64_t perSite = int64_t{1} << 33, perPlace = 2, perNaN = 1;

  /// Decodes the origin of a value that is not finite.
  explicit Fault(int64_t code)
      : site((~code & originMask) / perSite),
        place((~code & originMask) % perSite / perPlace),
        beganAsNaN(~code & perNaN) {}

  int64_t site; ///< Among `Program::sites`.
  /// The node that has this number in the `Place` probe; 0 for the example.
  int64_t place;
  bool beganAsNaN;
};

} // namespace espalier

#endif
