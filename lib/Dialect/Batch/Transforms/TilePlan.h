// Which steps of a program must run for each tile of an axis, and what their
// values then mean.

#ifndef ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_TILEPLAN_H
#define ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_TILEPLAN_H

#include "LongAxes.h"

namespace espalier::batch {

/// Within the loop over tiles, a value has the axis, or is the same for every
/// tile, or is a *share*: the true value is the sum of it over all tiles. A sum
/// along the axis is a share, and so is a linear function of shares. Nothing
/// else may depend on one.
class TilePlan {
public:
  enum class Place : uint8_t { Before, Within, After };
  /// An op of a phase.
  struct Step {
    mlir::Operation *op = nullptr;
    Place place = Place::Before;
    llvm::DenseMap<mlir::Value, unsigned> accesses; ///< By buffer.
  };

  TilePlan(ProgramOp program, const LongAxis &axis);

  /// It may be a buffer, to which a share is written.
  bool isShare(mlir::Value value) const { return shares.contains(value); }
  /// Whether the loop reads a buffer that it writes, so that each tile fills it
  /// anew. The other buffers that it writes sum up the tiles' shares.
  bool isRefilled(mlir::Value buffer) const {
    return refilled.contains(buffer);
  }
  /// Visits the ops within the loop, inner ones first.
  void walkLoop(llvm::function_ref<void(mlir::Operation *)> visit) const;

  llvm::SmallVector<Step> steps;
  Obstacle obstacle;

private:
  void listSteps(ProgramOp program);
  void findShares(mlir::Operation *op);
  bool onlyPicksCode(mlir::Value test) const;
  bool isLinear(mlir::Operation *op) const;
  void findRefilled();
  bool growLoop();

  const LongAxis &axis;
  llvm::DenseSet<mlir::Value> shares, refilled;
};

/// Whether an op is linear in all its real operands together, as a sum is and a
/// product is not.
bool isAdditive(mlir::Operation *op);

} // namespace espalier::batch

#endif
