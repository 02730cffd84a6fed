// Weights that differ from node to node: by a key, or by the constructor.

#ifndef ESPALIER_DIALECT_TREE_IR_KEYED_H
#define ESPALIER_DIALECT_TREE_IR_KEYED_H

#include "espalier/Dialect/Tree/IR/Queries.h"

namespace espalier::tree {

/// Whether a tensor is a matrix so large that its products are better batched
/// than computed a node at a time.
bool isWorthBatching(mlir::Type matrix);

/// If a value is such a matrix, read from a store at a node's key: that key.
KeyOfOp keyOfMatrix(mlir::Value value);
/// The operand of a product that is one, unless the product has a weight.
mlir::Value keyedMatrixOf(ContractOp product);

/// The type of a table whose rows have this type.
mlir::Type tableOf(mlir::Type row);

/// How many values a class or a vocabulary's datum can take; 0 if it is open.
int64_t countKeys(mlir::Operation *from, mlir::FlatSymbolRefAttr datum);

/// A *family* is a derived parameter that stands for another parameter at each
/// constructor. This attribute lists those, for all the module's constructors
/// in order, with `unit` where there is none. A case reads the member of its
/// own node, which it gives as the `credit`.
inline constexpr llvm::StringLiteral membersAttrName = "tree.members";

/// Null unless the parameter is a family.
inline mlir::ArrayAttr membersOfFamily(ParameterOp parameter) {
  return parameter->getAttrOfType<mlir::ArrayAttr>(membersAttrName);
}

/// The constructors of all the module's trees, in order.
llvm::SmallVector<ConstructorOp> allConstructors(mlir::ModuleOp module);

} // namespace espalier::tree

#endif
