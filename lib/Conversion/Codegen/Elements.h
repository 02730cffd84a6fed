// What both targets do with single elements and vectors of them: finding,
// computing and combining them.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_ELEMENTS_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_ELEMENTS_H

#include "FrameAccess.h"

namespace espalier::codegen {

/// A tensor in memory.
struct View {
  Ptr base;
  llvm::SmallVector<int64_t> strides;

  /// The element, or the part, at some leading indices.
  Ptr at(llvm::ArrayRef<Expr> indices) const;
};

/// A target's value of one of the row's scalars.
using Scalars = llvm::function_ref<Expr(mlir::Value)>;

/// The part of a parameter that an op reads.
View viewOf(FrameAccess &code, tree::ParamOp op, Scalars scalar);
/// Where an addition goes. `tableRow` gives the gradient of a table's row, by
/// an index that it must clamp.
View targetOf(
    FrameAccess &code, batch::AddOp op, Scalars scalar,
    llvm::function_ref<Ptr(int parameter, Expr index, int64_t width)> tableRow);

/// The index of the first greatest element, where `top` stands for those before
/// `begin`. As in NumPy, a NaN is the greatest.
Expr argMax(Code &code, Expr begin, Expr end, Expr top,
            llvm::function_ref<Expr(Expr index)> element);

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
