// Finds the long axes that run through a program's tensors, element by element.

#ifndef ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_AXIS_LONGAXES_H
#define ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_AXIS_LONGAXES_H

#include "espalier/Dialect/Tree/IR/Queries.h"

#include "llvm/ADT/MapVector.h"

namespace espalier::tree {

/// An op that prevents tiles, and why; or none.
struct Obstacle {
  mlir::Operation *op = nullptr;
  llvm::StringRef reason;
};

/// An axis that many tensors have. Unless there is an obstacle, no op takes an
/// element from one position to another, except by a reduction.
struct LongAxis {
  /// Which of a tensor's or a column's axes it is, or -1.
  int placeIn(mlir::Value value) const;
  int placeIn(mlir::OpOperand &use) const;
  bool runsThrough(mlir::Operation *op) const;
  /// Whether an op combines the elements along it.
  bool isReducedBy(mlir::Operation *op) const;
  /// What a node's columns hold along the whole of it.
  int64_t bytesPerNode() const;

  int64_t length = 0;
  llvm::MapVector<mlir::Value, int> values;
  /// Fields and constants stay whole, so each of their uses counts by itself.
  llvm::MapVector<mlir::OpOperand *, int> sources;
  Obstacle obstacle;
};

/// The axes of at least some length that a node's column has. Those of one
/// length that have no obstacle count as one.
llvm::SmallVector<LongAxis> longAxesOf(ProgramOp program, int64_t leastLength);

} // namespace espalier::tree

#endif
