// The loops of a reduction over a tensor's axes.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_NEST_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_NEST_H

#include "espalier/Dialect/Batch/IR/Batch.h"

namespace espalier::codegen {

/// A collapse or a contraction as loops: over the result's axes, then the rest.
struct Nest {
  explicit Nest(mlir::Operation *op);

  llvm::SmallVector<int64_t> shape;
  size_t kept; ///< The result's rank.
  tree::Combiner combiner = tree::Combiner::Sum;
  /// For each axis of each operand, its loop.
  llvm::SmallVector<llvm::SmallVector<int64_t>, 2> places;
};

} // namespace espalier::codegen

#endif
