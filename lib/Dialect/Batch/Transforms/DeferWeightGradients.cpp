// Sums a weight's outer products as one product, after the sweep.

#include "MatrixSteps.h"

#include "espalier/Dialect/Batch/Transforms/Passes.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_DEFERWEIGHTGRADIENTS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {
struct DeferWeightGradients
    : impl::DeferWeightGradientsBase<DeferWeightGradients> {
  void runOnOperation() override;
};
} // namespace

static void defer(AddOp add) {
  auto outer = add.getValue().getDefiningOp<tree::ContractOp>();
  Type parameter = add.getBuffer().getType().getValue();
  if (!outer || !add.getBuffer().getDefiningOp<GradientOp>())
    return;
  auto [lhsTerm, rhsTerm, whole] = outer.getTerms();
  Value lhs = outer.getLhs(), rhs = outer.getRhs();
  if (whole == (rhsTerm + lhsTerm).str())
    std::swap(lhs, rhs);
  else if (whole != (lhsTerm + rhsTerm).str())
    return;
  if (lhsTerm.empty() || rhsTerm.empty() || !obstacleTo(add, parameter).empty())
    return;

  OpBuilder builder(add);
  Value lhsRows = hold(builder, lhs, add, "factor").buffer;
  Value rhsRows = hold(builder, rhs, add, "factor").buffer;
  Choice choice = choose(add, add.getIndices(), tree::shapeOf(parameter));

  auto range = add->getParentOfType<RangeOp>();
  auto levels = range->getParentOfType<LevelsOp>();
  builder.setInsertionPointAfter(levels ? levels : range.getOperation());
  open<RangeOp>(builder, add.getLoc(), range.getRow(),
                range.getConstructorsAttr());
  OuterSumOp::create(builder, outer.getLoc(), add.getBuffer(), lhsRows, rhsRows,
                     choice.buffer, choice.first, choice.count);
  add.erase();
  if (outer->use_empty())
    outer.erase();
}

void DeferWeightGradients::runOnOperation() {
  SmallVector<AddOp> adds;
  getOperation().walk([&](AddOp add) {
    if (add->getParentOfType<RowsOp>())
      adds.push_back(add);
  });
  llvm::for_each(adds, defer);
}

} // namespace espalier::batch
