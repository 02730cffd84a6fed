// What marks the axis of observations in the IR, which is otherwise written for
// one position.

#ifndef ESPALIER_DIALECT_TREE_IR_AXIS_H
#define ESPALIER_DIALECT_TREE_IR_AXIS_H

#include "espalier/Dialect/Tree/IR/Queries.h"

namespace espalier::tree {

/// On a datum it names the axis. On an entry point, and on the batch program of
/// one, it says that it is computed at each position.
inline constexpr llvm::StringLiteral perAttrName = "per";
/// On a `per` datum: the closed vocabulary whose texts may spell its vectors.
inline constexpr llvm::StringLiteral tokensAttrName = "tokens";
/// On a program whose axis was one of its tensors': the number of positions.
inline constexpr llvm::StringLiteral positionsAttrName = "positions";
/// On an entry point of such a program: the numbers of the values that are sums
/// over the positions. The others are the same at all of them. A batch program
/// has an array of these.
inline constexpr llvm::StringLiteral sumsAttrName = "sums";

inline bool isPer(mlir::Operation *op) { return op->hasAttr(perAttrName); }

/// Whether an op reads a `per` datum, or asks about one.
inline bool readsPerDatum(mlir::Operation *op) {
  return llvm::isa<FieldOp, HasOp, LetterOp>(op) &&
         isPer(lookup<DatumOp>(
             op, op->getAttrOfType<mlir::FlatSymbolRefAttr>("datum")));
}

/// The `positions` of a program of either dialect, or of the one around an op;
/// 0 if it has none.
inline int64_t fixedPositionsOf(mlir::Operation *op) {
  while (!llvm::isa<mlir::ModuleOp>(op->getParentOp()))
    op = op->getParentOp();
  auto length = op->getAttrOfType<mlir::IntegerAttr>(positionsAttrName);
  return length ? length.getInt() : 0;
}

/// Whether an op draws numbers anew at each position of the axis.
inline bool drawsByPosition(mlir::Operation *op) {
  return llvm::isa<DropoutMaskOp>(op) && !fixedPositionsOf(op);
}

inline bool hasAxis(ProgramOp program) {
  return fixedPositionsOf(program) ||
         llvm::any_of(program.getOps<EntryOp>(),
                      [](EntryOp entry) { return isPer(entry); });
}

} // namespace espalier::tree

#endif
