// Transformations within the batch dialect.

#ifndef ESPALIER_DIALECT_BATCH_TRANSFORMS_PASSES_H
#define ESPALIER_DIALECT_BATCH_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace espalier::batch {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

} // namespace espalier::batch

#endif
