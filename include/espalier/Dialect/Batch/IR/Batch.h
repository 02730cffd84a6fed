// The batch dialect's types and ops.

#ifndef ESPALIER_DIALECT_BATCH_IR_BATCH_H
#define ESPALIER_DIALECT_BATCH_IR_BATCH_H

#include "espalier/Dialect/Tree/IR/Queries.h"

#include "espalier/Dialect/Batch/IR/BatchDialect.h.inc"
#include "espalier/Dialect/Batch/IR/BatchEnums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "espalier/Dialect/Batch/IR/BatchTypes.h.inc"
#define GET_OP_CLASSES
#include "espalier/Dialect/Batch/IR/BatchOps.h.inc"

namespace espalier::batch {

inline BufferType bufferTypeOf(mlir::Value buffer) {
  return llvm::cast<BufferType>(buffer.getType());
}

/// Whether a buffer holds the gradient of a table, whose rows the data decides.
bool isTable(mlir::Value buffer);
bool isStacked(mlir::Value buffer);
/// The number of vectors that a matrix step finds in a row of a buffer, and the
/// number of elements in each.
int64_t vectorsOf(mlir::Value buffer);
int64_t widthOf(mlir::Value buffer);

/// Where a step's matrices lie among their parameter's elements.
struct Matrices {
  int64_t start;
  int64_t pitch;  ///< From one row to the next.
  int64_t stride; ///< From one matrix to the next.

  auto operator<=>(const Matrices &) const = default;
};
Matrices matricesOf(ProductOp op);
Matrices matricesOf(OuterSumOp op);

/// Whether its steps are in kernels, for a device.
bool isPlanned(ProgramOp program);

/// The constructors that a range runs for.
llvm::SmallVector<tree::ConstructorOp> constructorsOf(RangeOp range);

/// Creates one of the ops that hold steps, and moves the builder into it.
template <typename Op, typename... Arguments>
Op open(mlir::OpBuilder &builder, mlir::Location loc, Arguments... arguments) {
  Op op = Op::create(builder, loc, arguments...);
  builder.createBlock(&op.getBody());
  return op;
}

/// Whether a buffer that rows add to is a parameter's gradient, or a derived
/// one's.
bool isWeightGradient(mlir::Value buffer);

} // namespace espalier::batch

#endif
