// Element-wise ops on scalars and vectors, with polynomials for the common
// transcendental functions.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_VECTORMATH_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_VECTORMATH_H

#include "FrameCode.h"

namespace espalier::cpu {

/// The result of an element-wise op on operands of equal lanes.
///
/// A lane's result depends on that lane's operands alone, and nothing is left
/// for LLVM to reassociate or contract. So an adjoint region recomputes exactly
/// the value that the forward pass had.
Expr elementwise(FrameCode &code, mlir::Operation *op,
                 llvm::ArrayRef<Expr> operands);

/// One step of a reduction.
Expr combine(FrameCode &code, tree::Combiner combiner, Expr a, Expr b);
/// The reduction of a vector's lanes.
Expr combineLanes(FrameCode &code, tree::Combiner combiner, Expr vector);

} // namespace espalier::cpu

#endif
