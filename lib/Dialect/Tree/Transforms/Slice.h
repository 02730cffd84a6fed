// The part of a case that computes some values, and moving it elsewhere.

#ifndef ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_SLICE_H
#define ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_SLICE_H

#include "espalier/Dialect/Tree/IR/Keyed.h"

#include "llvm/ADT/SetVector.h"

namespace espalier::tree {

/// The operands of an op, and the outer values that its regions use.
llvm::SetVector<mlir::Value> valuesUsedBy(mlir::Operation *op);

/// The ops of a case that compute some values from some leaves.
struct Slice {
  Slice(CaseOp source, llvm::ArrayRef<mlir::Value> values,
        llvm::function_ref<bool(mlir::Value)> isLeaf);

  /// Whether it has an op, at any depth, that satisfies a test.
  bool contains(llvm::function_ref<bool(mlir::Operation *)> test) const;

  /// Computes the values in a new map, just before the source's sweep, and
  /// returns its columns. `leafAt` builds each leaf from the map's row.
  mlir::ValueRange
  copyToMap(mlir::Type row, mlir::ArrayAttr constructors, llvm::StringRef label,
            llvm::function_ref<mlir::Value(mlir::OpBuilder &, mlir::Value leaf,
                                           mlir::Value row)>
                leafAt) const;

  CaseOp source;
  llvm::SmallVector<mlir::Value> values;
  llvm::SmallVector<mlir::Value> leaves;
  llvm::SmallVector<mlir::Operation *> ops; ///< In the order that they run.
  /// Whether it needs nothing else: no other row, and no unfinished column.
  bool movable = true;
};

/// Adds a map with a column for each value, and moves the builder into the
/// empty case that is to fill them.
CaseOp openMap(mlir::OpBuilder &builder, mlir::Location loc, mlir::Type row,
               mlir::ArrayAttr constructors, llvm::ArrayRef<mlir::Value> values,
               llvm::StringRef label);

/// Whether an op is a product with a matrix of a parameter, or of a key.
bool isWeightProduct(mlir::Operation *op);

/// All the cases in a module, in order.
llvm::SmallVector<CaseOp> casesOf(mlir::ModuleOp module);

} // namespace espalier::tree

#endif
