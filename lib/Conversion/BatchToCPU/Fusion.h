// Decides which tensors of row-wise code are kept in memory.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_FUSION_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_FUSION_H

#include "espalier/Dialect/Batch/IR/Batch.h"

namespace espalier::cpu {

using tree::Nest;

/// Whether a lazy op only picks or repeats its operands' elements.
bool onlyMovesElements(mlir::Operation *op);

using Kept = llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>>;

/// The one long axis of a narrow shape, such as the sites in sites by states,
/// or -1. A loop runs along it with the other axes written out, so that
/// tensors of different narrow shapes share loops, and sums over short axes
/// stay in registers.
int longAxisOf(llvm::ArrayRef<int64_t> shape);

/// Whether an op's elements can be computed one by one, where they are used,
/// from its operands' elements.
bool isLazy(mlir::Operation *op);

/// A store of a value that runs whenever it is computed, at a row that is known
/// by then; or null.
batch::StoreOp storeOf(mlir::Value value);

/// The lazy results of a block that should be computed once into memory,
/// because several loops would compute them, or one loop many times over.
/// They are listed by the op after which they are computed, together.
Kept valuesToKeep(mlir::Block &block);

} // namespace espalier::cpu

#endif
