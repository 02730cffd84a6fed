// The function that runs a range's steps, and whether threads may share it.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_RANGES_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_RANGES_H

#include "FrameCode.h"

#include "espalier/Dialect/Batch/Analysis/Collisions.h"

namespace espalier::cpu {

using batch::Sharing;

struct RangeCode {
  mlir::LLVM::LLVMFuncOp function; ///< An abi::RangeFunction.
  Sharing sharing;
  int64_t rowCost; ///< Roughly, in operations.
};

RangeCode emitRangeFunction(Workspace &workspace, batch::RangeOp range);

/// Lists a step for profiles, and returns its number.
int64_t addStep(Workspace &workspace, mlir::Operation *step);
/// Tells a profile, if there is one, that a step has ended.
void markEnd(FrameCode &code, int64_t step, Expr multiplyAdds);

} // namespace espalier::cpu

#endif
