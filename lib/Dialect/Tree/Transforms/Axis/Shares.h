// Follows the sums along a long axis to the results.

#ifndef ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_AXIS_SHARES_H
#define ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_AXIS_SHARES_H

#include "LongAxes.h"

#include "llvm/ADT/SetVector.h"

namespace espalier::tree {

/// At one position, a sum along the axis has only that position's term. That is
/// a *share* of the sum, and so is whatever is linear in shares.
class Shares {
public:
  Shares(ProgramOp program, const LongAxis &axis);

  /// Whether a value or a column is one.
  bool operator()(mlir::Value value) const {
    return values.contains(finishedColumn(value));
  }
  /// The uses at which other reals are added to shares, or stand in for them.
  llvm::SmallVector<mlir::OpOperand *> wholeTerms() const;

  /// The axis's own, or else an op that needs more than shares.
  Obstacle obstacle;

private:
  bool isLinear(mlir::Operation *op) const;
  void follow(mlir::Operation *op);

  ProgramOp program;
  const LongAxis &axis;
  llvm::SetVector<mlir::Value> values;
};

} // namespace espalier::tree

#endif
