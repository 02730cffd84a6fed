// Which row-wise steps can run with a row in each lane of a vector.

#ifndef ESPALIER_DIALECT_BATCH_ANALYSIS_LANES_H
#define ESPALIER_DIALECT_BATCH_ANALYSIS_LANES_H

#include "espalier/Dialect/Batch/IR/Batch.h"

namespace espalier::batch {

/// On a step, it says that the lanes take its rows; as a number, only in ranges
/// of at least that many. On a program, it says that they may take examples
/// that are alike.
inline constexpr llvm::StringLiteral lanesAttrName = "lanes";

/// Whether an op stands in a step that runs in lanes, or is one.
bool runsInLanes(mlir::Operation *op);

/// Whether a step's tensors are all so small that lanes could take it.
bool isNarrow(RowsOp step);
/// An op of a step that has no code for lanes, or null.
mlir::Operation *obstacleToLanes(RowsOp step);

/// Whether an op asks about nodes, examples or keys.
bool isStructure(mlir::Operation *op);
/// Whether each example has its own rows of this domain.
bool belongsToExample(mlir::Type row);

/// What the lanes hold.
enum class Lanes : uint8_t {
  Rows,  ///< Neighbouring rows of a range.
  Alike, ///< The same row of examples whose trees differ in real fields alone.
};
/// The values of a step that may differ from lane to lane.
llvm::DenseSet<mlir::Value> varyingValues(RowsOp step, Lanes lanes);

/// Whether all the steps over examples and nodes can run as `Lanes::Alike`, and
/// the runtime needs no row of a node.
bool takesAlikeExamples(ProgramOp program);

/// A value's elements; very many for a table.
int64_t elementsOf(mlir::Type type);
/// About how many instructions an op takes for each element, and for how many.
struct Work {
  int64_t each, elements;
};
Work workOf(mlir::Operation *op);

} // namespace espalier::batch

#endif
