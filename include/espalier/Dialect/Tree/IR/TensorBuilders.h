// Builders of the tree dialect's tensor ops, which work out the result's type.

#ifndef ESPALIER_DIALECT_TREE_IR_TENSORBUILDERS_H
#define ESPALIER_DIALECT_TREE_IR_TENSORBUILDERS_H

#include "espalier/Dialect/Expr.h"
#include "espalier/Dialect/Tree/IR/Tree.h"

namespace espalier::tree {

/// The axes below `rank` that are not listed, in order.
llvm::SmallVector<int64_t> otherAxes(size_t rank, llvm::ArrayRef<int64_t> axes);
/// A tensor type with another size of one axis.
mlir::Type resized(mlir::Type type, int64_t axis, int64_t size);
/// What a reduction of no members gives.
double startOf(Combiner combiner);
int64_t integerStartOf(Combiner combiner);

Expr broadcast(Expr input, mlir::Type to, llvm::ArrayRef<int64_t> axes);
Expr slice(Expr input, int64_t axis, int64_t offset, int64_t size);
/// With no axes, the input itself.
Expr collapse(Combiner combiner, Expr input, llvm::ArrayRef<int64_t> axes);

} // namespace espalier::tree

#endif
