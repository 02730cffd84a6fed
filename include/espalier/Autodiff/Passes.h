// The passes of reverse-mode differentiation.

#ifndef ESPALIER_AUTODIFF_PASSES_H
#define ESPALIER_AUTODIFF_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace espalier::autodiff {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "espalier/Autodiff/Passes.h.inc"

/// Reports each function without a derivative that lies between a trained
/// parameter and the loss, and warns of trained parameters that do not reach
/// it.
mlir::LogicalResult checkLoss(mlir::ModuleOp module);

} // namespace espalier::autodiff

#endif
