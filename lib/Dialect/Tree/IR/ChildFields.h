// The check of a child field's name, which row ops and entry points share.

#ifndef ESPALIER_LIB_DIALECT_TREE_IR_CHILDFIELDS_H
#define ESPALIER_LIB_DIALECT_TREE_IR_CHILDFIELDS_H

#include "mlir/IR/Operation.h"

namespace espalier::tree {

/// Checks that some constructor of a node type has this child field.
mlir::LogicalResult verifyChildField(mlir::Operation *op, mlir::Type node,
                                     llvm::StringRef field);

} // namespace espalier::tree

#endif
