// Between a vector for each element and a short vector for each lane.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_SHUFFLES_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_SHUFFLES_H

#include "Codegen/Code.h"

namespace espalier::cpu {

/// The elements in a block of 16 bytes, within which shuffles are cheap.
int64_t blockOf(mlir::Type element);

/// One vector of a power of two of them, and a part of such a one.
Expr joined(llvm::ArrayRef<Expr> parts);
Expr partOf(Expr vector, int64_t begin, int64_t count);

/// From a block or a scalar for each lane, a vector for each element.
Exprs toElements(llvm::ArrayRef<Expr> byLane);
/// The same, from the lanes' elements one after another in a single vector.
Exprs toElements(Expr inTurn, int64_t elements);
/// The way back from the first.
Exprs toLanes(llvm::ArrayRef<Expr> byElement);
/// Of a block's worth of vectors, the block that holds each one's sum.
Expr sumsOfLanes(llvm::ArrayRef<Expr> byElement);

} // namespace espalier::cpu

#endif
