// What it takes to lift a product out of row-wise code: its operands in
// buffers, and each row's choice of matrix.

#ifndef ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_MATRIXSTEPS_H
#define ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_MATRIXSTEPS_H

#include "espalier/Dialect/Batch/IR/Batch.h"

namespace espalier::batch {

/// A new buffer with the rows of `row`, declared before the phases.
mlir::Value newBuffer(mlir::Operation *near, llvm::StringRef name,
                      mlir::Value row, mlir::Type value);

/// A buffer that holds a value at an op's private row.
struct Held {
  mlir::Value buffer;
  /// The store that puts it there, or the load that it came from.
  mlir::Operation *access;
};

/// Finds a buffer that holds `value` whenever `user` runs; or else makes one,
/// and stores the value where the builder stands.
Held hold(mlir::OpBuilder &builder, mlir::Value value, mlir::Operation *user,
          llvm::StringRef name);

/// Which of a parameter's matrices the rows use.
struct Choice {
  mlir::Value buffer; ///< Null if every row uses the one.
  StoreOp store;      ///< Null likewise.
  int64_t first = 0, count = 1;
};

/// Records, just before `user`, that its row takes part, with the matrix at
/// these leading indices of a parameter's shape.
Choice choose(mlir::Operation *user, mlir::ValueRange indices,
              llvm::ArrayRef<int64_t> shape);

/// Why no matrix step can stand for an op on a parameter; empty if one can.
llvm::StringRef obstacleTo(mlir::Operation *op, mlir::Type parameter);

} // namespace espalier::batch

#endif
