// The contributions to an adjoint that a value's uses send back, and their sum.

#ifndef ESPALIER_LIB_AUTODIFF_REVERSE_CONTRIBUTIONS_H
#define ESPALIER_LIB_AUTODIFF_REVERSE_CONTRIBUTIONS_H

#include "espalier/Dialect/Expr.h"

namespace espalier::autodiff {

/// An adjoint that may not have been sent at all, as from a branch that was not
/// taken. What was not sent must be skipped, not multiplied by zero: 0 * NaN
/// would poison the gradient.
struct Contribution {
  Expr value;
  /// A scalar i1: whether it was sent. Null if it always is.
  Expr reached;
  /// Whether `value` is known to be zero when it was not sent.
  bool zeroOtherwise = false;
  /// If not -1, the contribution covers only a range of this axis, from
  /// `offset`.
  int64_t axis = -1;
  int64_t offset = 0;

  /// `value`, or zero when it was not sent.
  Expr orZero() const;
};

/// The sum of some contributions, as a whole adjoint of `type`.
Contribution sumOf(llvm::ArrayRef<Contribution> contributions, mlir::Type type);

} // namespace espalier::autodiff

#endif
