// Computes a node function that is only a matrix of weights where it is read.

#include "Dependence.h"

#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_INLINEWEIGHTS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct InlineWeights : impl::InlineWeightsBase<InlineWeights> {
  void runOnOperation() override;
};
} // namespace

/// The case that gives a column its values, with what it yields; null if
/// several do.
static std::pair<CaseOp, Value> onlyFillerOf(BlockArgument column) {
  std::pair<CaseOp, Value> only;
  for (OpOperand &use : column.getUses()) {
    auto filler = cast<CaseOp>(use.getOwner());
    Value value =
        filler.getBody().front().back().getOperand(use.getOperandNumber());
    if (value.getDefiningOp<UnreadOp>())
      continue;
    if (only.first)
      return {};
    only = {filler, value};
  }
  return only;
}

static void inlineColumn(BlockArgument column) {
  auto [filler, value] = onlyFillerOf(column);
  if (!filler || !isWorthBatching(value.getType()))
    return;
  Source source = Sources(filler).of(value);
  Value row = filler.getRow();
  if (!source.isShared() || (source.key && source.key.getRow() != row))
    return;
  Slice slice(filler, value, [&](Value leaf) { return leaf == row; });
  for (Operation *user :
       llvm::make_early_inc_range(finishedColumn(column).getUsers())) {
    auto read = dyn_cast<AtOp>(user);
    if (!read)
      continue;
    OpBuilder builder(read);
    IRMapping copies;
    copies.map(row, read.getRow());
    for (Operation *op : slice.ops)
      builder.clone(*op, copies);
    read.replaceAllUsesWith(copies.lookupOrDefault(value));
    read.erase();
  }
}

void InlineWeights::runOnOperation() {
  // Callees first, so that a function of such a function goes too.
  if (auto program = onlyOp<ProgramOp>(getOperation()))
    for (Sweep sweep : sweepsOf(program))
      if (isa<MapOp>(sweep.operation()) && isa<NodeType>(sweep.row()))
        llvm::for_each(sweep.body().getArguments(), inlineColumn);
}

} // namespace espalier::tree
