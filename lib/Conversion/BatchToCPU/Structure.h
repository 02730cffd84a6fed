// Moving about the trees of a batch, by the scheduler's arrays.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_STRUCTURE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_STRUCTURE_H

#include "FrameCode.h"

namespace espalier::cpu {

/// A set of nodes: the rows that a range of an array holds.
struct Members {
  Ptr rows;
  Expr begin, end;
};

Members membersOf(FrameCode &code, mlir::Operation *op, tree::NodeSet set,
                  Expr node, mlir::StringAttr field);

/// The result of an op that asks about nodes, examples or keys, all of which
/// are their rows' numbers; null for any other op.
Expr structure(FrameCode &code, mlir::Operation *op,
               llvm::ArrayRef<Expr> operands);

/// The number in the dataset of a node or an example.
Expr sourceOf(FrameCode &code, mlir::Type domain, Expr row);

/// Where a datum's value lies.
Ptr fieldAddress(FrameCode &code, tree::FieldOp op, Expr row);

} // namespace espalier::cpu

#endif
