// What it takes to lift a product out of row-wise code: its operands in
// buffers, and each row's choice of matrix.

#ifndef ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_MATRIXSTEPS_H
#define ESPALIER_LIB_DIALECT_BATCH_TRANSFORMS_MATRIXSTEPS_H

#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Dialect/Expr.h"

namespace espalier::batch {

/// A new buffer with the rows of `row`, declared before the phases.
mlir::Value newBuffer(mlir::Operation *near, llvm::StringRef name,
                      mlir::Value row, mlir::Type value, bool stacked = false);

/// A buffer that holds a value at an op's private row.
struct Held {
  mlir::Value buffer;
  /// The store that puts it there, or the load that it came from.
  mlir::Operation *access;
};

/// A buffer that holds `value` whenever `user` runs; both null if there is
/// none.
Held findHeld(mlir::Value value, mlir::Operation *user, bool stacked = false);
/// Finds one; or else makes one, and stores the value where the builder stands.
Held hold(mlir::OpBuilder &builder, mlir::Value value, mlir::Operation *user,
          llvm::StringRef name, bool stacked = false);
/// The same, but products in different branches come to share one buffer. That
/// moves a store, so it must precede the planning of stages.
Held holdOperand(mlir::OpBuilder &builder, mlir::Value value,
                 mlir::Operation *user, llvm::StringRef name, bool stacked);

/// A contraction seen as `matrix` times vectors, or as the sum of outer
/// products that gives `matrix`: its letters in three groups.
struct Factoring {
  /// `a` and `b` are the other two terms. Empty if they share no such form.
  static std::optional<Factoring> of(llvm::StringRef matrix, llvm::StringRef a,
                                     llvm::StringRef b);

  std::string ofA, ofB; ///< The matrix's letters in each.
  std::string stack;    ///< Those in both but not in the matrix.
  bool aLeads; ///< Whether the matrix is `ofA` by `ofB`, or else the reverse.
};

/// Whether stacks of vectors are so narrow that row-wise code is faster.
bool areTooNarrow(const Factoring &letters, mlir::Type a, mlir::Type b);

/// A value with the letters `term` as a vector, or as a stack of vectors.
mlir::Value stacked(Emitter &builder, mlir::Value value, llvm::StringRef term,
                    llvm::StringRef stack, llvm::StringRef vector);
/// The type that that gives; and the way back, to a value of `type`.
mlir::Type stackedType(mlir::Type type, llvm::StringRef term,
                       llvm::StringRef stack, llvm::StringRef vector);
mlir::Value unstacked(Emitter &builder, mlir::Value value, mlir::Type type,
                      llvm::StringRef term, llvm::StringRef stack,
                      llvm::StringRef vector);

/// Which of a parameter's matrices the rows use.
struct Choice {
  mlir::Value buffer;           ///< Null if every row uses the one.
  StoreOp store;                ///< Null likewise.
  int64_t first = 0, count = 1; ///< The count is -1 for a table.
};

/// Records, just before `user`, that its row takes part, with the matrix at
/// these leading indices of a parameter's shape.
Choice choose(mlir::Operation *user, mlir::ValueRange indices,
              llvm::ArrayRef<int64_t> shape);

/// A step that stands for an op of row-wise code.
struct LiftedStep {
  /// The loads and stores by which buffers hold what it reads.
  llvm::SmallVector<mlir::Operation *> inputs;
  /// The loads that have replaced the op.
  llvm::SmallVector<LoadOp, 1> results;
  std::function<void(mlir::OpBuilder &)> emit;
};

/// Replaces a `tree.attend`, or its adjoint.
LiftedStep liftAttention(mlir::Operation *op);

/// The `corner` of a matrix step; null if that is empty.
inline mlir::DenseI64ArrayAttr cornerAttr(mlir::Builder &builder,
                                          llvm::ArrayRef<int64_t> corner) {
  return corner.empty() ? nullptr : builder.getDenseI64ArrayAttr(corner);
}

/// Adds a range over the rows of the one around `op`, which runs when all of
/// them are finished, and moves the builder into it.
void openAfterSweep(mlir::OpBuilder &builder, mlir::Operation *op);

/// Why no matrix step can stand for an op on a parameter; empty if one can.
/// `sorted` says whether the step would take a table.
llvm::StringRef obstacleTo(mlir::Operation *op, mlir::Type parameter,
                           bool sorted);

} // namespace espalier::batch

#endif
