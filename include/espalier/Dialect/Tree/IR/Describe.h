// The schema that a module's declarations and entry points amount to.

#ifndef ESPALIER_DIALECT_TREE_IR_DESCRIBE_H
#define ESPALIER_DIALECT_TREE_IR_DESCRIBE_H

#include "espalier/Dialect/Tree/IR/Queries.h"
#include "espalier/Model/Schema.h"

namespace espalier::tree {

/// The declarations, without entry points or anything else of the program.
/// Each kind is numbered in the module's order.
Schema describeDeclarations(mlir::ModuleOp module);

/// The whole schema of a module that has a `tree.program`.
Schema describe(mlir::ModuleOp module);

/// The number of a named declaration among those of its kind, or -1.
template <typename Declaration>
int numberOf(mlir::ModuleOp module, llvm::StringRef name) {
  for (auto [number, op] : llvm::enumerate(module.getOps<Declaration>()))
    if (op.getSymName() == name)
      return static_cast<int>(number);
  return -1;
}

} // namespace espalier::tree

#endif
