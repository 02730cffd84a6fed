// Matrices whose number only the data tells: a table's, and those that a map
// computes for each key.

#ifndef ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_KEYEDMATRICES_H
#define ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_KEYEDMATRICES_H

#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Dialect/Tree/IR/Keyed.h"

namespace espalier::batch {

/// Whether it pays to sort the rows that run an op by their matrices, which are
/// of this type.
bool isWorthSorting(mlir::Operation *op, mlir::Type matrix);

/// A key's row as an i64, computed just before `user`.
mlir::Value numberOfKey(mlir::Operation *user, mlir::Value key);

/// A product's weight. That may be a matrix that it loads at a key, whose
/// buffer then becomes a derived table. The `param` only describes it, and must
/// get no use.
tree::Weight weightOrKeyedMatrixOf(tree::ContractOp product);

} // namespace espalier::batch

#endif
