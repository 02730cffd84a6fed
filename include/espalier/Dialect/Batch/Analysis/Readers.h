// Which rows of an accumulator are read.

#ifndef ESPALIER_DIALECT_BATCH_ANALYSIS_READERS_H
#define ESPALIER_DIALECT_BATCH_ANALYSIS_READERS_H

#include "espalier/Dialect/Batch/IR/Batch.h"

#include "llvm/ADT/SetVector.h"

namespace espalier::batch {

/// Any row, or else only the nodes of some constructors and some rosters.
struct Readers {
  explicit Readers(mlir::Value buffer);

  bool everywhere;
  llvm::SetVector<tree::ConstructorOp> constructors;
  llvm::SetVector<int> rosters;
};

} // namespace espalier::batch

#endif
