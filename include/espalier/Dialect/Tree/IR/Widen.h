// Gives an op with regions more results.

#ifndef ESPALIER_DIALECT_TREE_IR_WIDEN_H
#define ESPALIER_DIALECT_TREE_IR_WIDEN_H

#include "espalier/Dialect/Tree/IR/Tree.h"

namespace espalier::tree {

/// Replaces a sweep, a branch or a reduction by one that has `count` more
/// results of `type`, and returns that. Its regions are for the caller to
/// change. A reduction combines the new results by `combiner`.
inline mlir::Operation *widen(mlir::Operation *op, size_t count,
                              mlir::Type type, Combiner combiner) {
  mlir::OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                             op->getResultTypes(), op->getAttrs());
  state.types.append(count, type);
  for (mlir::Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  mlir::OpBuilder builder(op);
  mlir::Operation *wider = builder.create(state);
  if (auto loop = llvm::dyn_cast<ReduceOp>(wider)) {
    auto combiners = llvm::to_vector(loop.getCombiners().getValue());
    combiners.append(count, builder.getAttr<CombinerAttr>(combiner));
    loop.setCombinersAttr(builder.getArrayAttr(combiners));
  }
  op->replaceAllUsesWith(wider->getResults().drop_back(count));
  op->erase();
  return wider;
}

} // namespace espalier::tree

#endif
