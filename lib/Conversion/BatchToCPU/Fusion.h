// Decides which tensors of row-wise code are kept in memory.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_FUSION_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_FUSION_H

#include "espalier/Dialect/Batch/IR/Batch.h"

namespace espalier::cpu {

/// Whether an op's elements can be computed one by one, where they are used,
/// from its operands' elements.
bool isLazy(mlir::Operation *op);

/// Whether a lazy op only picks or repeats its operands' elements.
bool onlyMovesElements(mlir::Operation *op);

/// The letters that a contraction sums over.
std::string summedLetters(tree::ContractOp op);

/// The lazy results of a block that should be computed once into memory,
/// because several loops would compute them, or one loop many times over.
llvm::DenseSet<mlir::Value> valuesToKeep(mlir::Block &block);

} // namespace espalier::cpu

#endif
