// The part of a row-wise step that runs between two of its products.

#ifndef ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_STAGE_H
#define ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_STAGE_H

#include "espalier/Dialect/Batch/IR/Batch.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace espalier::batch {

/// Whether a later stage should read a value from a buffer, and not compute it
/// again. No stage then repeats more than a few ops for each value it needs.
bool isWorthCarrying(mlir::Value value);

/// Some of a step's writes and values. Whoever adds one also adds what it is
/// computed from.
class Stage {
public:
  explicit Stage(RowsOp rows) : rows(rows) {}

  void write(mlir::Operation *op) { include(op); }
  void compute(mlir::Value value);
  void reload(mlir::Value value, mlir::Value buffer);

  /// Makes a step of it, unless it is empty.
  void emit(mlir::OpBuilder &builder);

private:
  void include(mlir::Operation *op);
  void copy(mlir::OpBuilder &builder, mlir::Operation *op);
  void copy(mlir::OpBuilder &builder, mlir::Block &block);

  RowsOp rows;
  llvm::DenseMap<mlir::Block *, llvm::SetVector<mlir::Operation *>> members;
  llvm::DenseSet<mlir::Operation *> copied; ///< The others are only reloaded.
  llvm::DenseSet<mlir::Value> computed;
  llvm::DenseMap<mlir::Value, mlir::Value> reloads; ///< With their buffers.
  mlir::IRMapping copies;
};

} // namespace espalier::batch

#endif
