// How threads share the work of a row-wise step.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOGPU_ROWPLAN_H
#define ESPALIER_LIB_CONVERSION_BATCHTOGPU_ROWPLAN_H

#include "espalier/Dialect/Batch/Analysis/Collisions.h"

namespace espalier::gpu {

/// A team of threads takes a row, and each computes some elements of what the
/// row writes, from scratch. Only a tensor that would be computed too often
/// that way is kept in memory, and then the team is a whole workgroup.
struct RowPlan {
  RowPlan() = default;
  explicit RowPlan(batch::RowsOp step);

  batch::Turns turns = batch::Turns::None;

  /// A power of two up to a workgroup, or a multiple of one.
  int64_t team = 1;
  bool hasBarriers = false;
  /// Whether two threads may add to one element, so that each write must end
  /// before the next begins.
  bool ordersWrites = false;

  llvm::DenseSet<mlir::Value> kept;
  /// The branches and loops with something kept inside. They run once, where
  /// the others run again for each element of their results.
  llvm::DenseSet<mlir::Operation *> eager;
  /// The writes of concatenations that are done part by part.
  llvm::DenseSet<mlir::Operation *> split;
};

/// Whether a workgroup shares each sum of a collapse or a contraction. It
/// depends on the types alone, so that a value that the backward pass computes
/// again comes out the same.
bool isCooperative(mlir::Operation *op);

} // namespace espalier::gpu

#endif
