// Transformations within the tree dialect.

#ifndef ESPALIER_DIALECT_TREE_TRANSFORMS_PASSES_H
#define ESPALIER_DIALECT_TREE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace espalier::tree {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

} // namespace espalier::tree

#endif
