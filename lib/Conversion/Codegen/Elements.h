// Element-wise ops on scalars and vectors.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_ELEMENTS_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_ELEMENTS_H

#include "FrameAccess.h"

namespace espalier::codegen {

/// The result of an element-wise op on operands of equal lanes.
///
/// A lane's result depends on that lane's operands alone, and nothing is left
/// for LLVM to reassociate or contract. So an adjoint region recomputes exactly
/// the value that the forward pass had.
Expr elementwise(FrameAccess &code, mlir::Operation *op,
                 llvm::ArrayRef<Expr> operands);

/// One step of a reduction.
Expr combine(FrameAccess &code, tree::Combiner combiner, Expr a, Expr b);
/// Two numbers whose sum is the logsumexp of these: the greater, and the rest.
std::pair<Expr, Expr> logSumExpParts(FrameAccess &code, Expr a, Expr b);
/// The reduction of a vector's lanes.
Expr combineLanes(FrameAccess &code, tree::Combiner combiner, Expr vector);

} // namespace espalier::codegen

#endif
