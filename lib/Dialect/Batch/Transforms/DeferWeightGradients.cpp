// Sums a weight's outer products as one product, after the sweep.

#include "KeyedMatrices.h"
#include "MatrixSteps.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Analysis/Positions.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Costs.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_DEFERWEIGHTGRADIENTS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {
struct DeferWeightGradients
    : impl::DeferWeightGradientsBase<DeferWeightGradients> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// The adjoint of a slice of a matrix has zeros around it. This takes them off,
/// and finds the slice's corner.
static Value withoutPadding(Value term, SmallVectorImpl<int64_t> &corner) {
  auto concat = term.getDefiningOp<tree::ConcatOp>();
  auto isZero = [](Value part) { return matchPattern(part, m_AnyZeroFloat()); };
  if (!concat || concat.getType().getRank() != 2 ||
      llvm::count_if(concat.getInputs(), std::not_fn(isZero)) != 1)
    return term;
  corner.resize(2);
  OperandRange parts = concat.getInputs();
  for (; isZero(parts.front()); parts = parts.drop_front())
    corner[concat.getAxis()] +=
        tree::shapeOf(parts.front().getType())[concat.getAxis()];
  return withoutPadding(parts.front(), corner);
}

static void defer(AddOp add, bool tables) {
  SmallVector<int64_t> corner;
  auto outer =
      withoutPadding(add.getValue(), corner).getDefiningOp<tree::ContractOp>();
  Type parameter = add.getBuffer().getType().getValue();
  bool keyed = add.getRow() && add.getRow().getDefiningOp<tree::KeyOfOp>() &&
               add.getIndices().empty();
  if (!outer || !(keyed || isWeightGradient(add.getBuffer())))
    return;
  if (keyed)
    parameter = tree::tableOf(parameter);
  bool sorted = tables && isWorthSorting(add, outer.getType());
  auto [lhsTerm, rhsTerm, whole] = outer.getTerms();
  std::optional<Factoring> letters = Factoring::of(whole, lhsTerm, rhsTerm);
  if (!letters || !obstacleTo(add, parameter, sorted).empty())
    return;
  StringRef stack = letters->stack;
  if (areTooNarrow(
          *letters,
          stackedType(outer.getLhs().getType(), lhsTerm, stack, letters->ofA),
          stackedType(outer.getRhs().getType(), rhsTerm, stack, letters->ofB)))
    return;

  Emitter builder(add.getLoc(), add);
  auto factor = [&](Value value, StringRef term, StringRef vector) {
    return holdOperand(builder, stacked(builder, value, term, stack, vector),
                       add, "factor", !stack.empty())
        .buffer;
  };
  Value lhsRows = factor(outer.getLhs(), lhsTerm, letters->ofA);
  Value rhsRows = factor(outer.getRhs(), rhsTerm, letters->ofB);
  if (!letters->aLeads)
    std::swap(lhsRows, rhsRows);
  SmallVector<Value> indices(add.getIndices());
  if (keyed)
    indices.push_back(numberOfKey(add, add.getRow()));
  Choice choice = choose(add, indices, tree::shapeOf(parameter));

  openAfterSweep(builder, add);
  OuterSumOp::create(builder, outer.getLoc(), add.getBuffer(), lhsRows, rhsRows,
                     cornerAttr(builder, corner), choice.buffer, choice.first,
                     choice.count);
  add.erase();
  if (outer->use_empty())
    outer.erase();
}

/// Only of two vectors, since lanes might have no code to rearrange others.
static bool gainsInLanes(AddOp add) {
  auto outer = add.getValue().getDefiningOp<tree::ContractOp>();
  auto isVector = [](Type type) { return tree::shapeOf(type).size() == 1; };
  return outer && llvm::all_of(outer->getOperandTypes(), isVector) &&
         elementsOf(outer.getType()) >= costs::leastDeferredInLanes &&
         !add.getRow() && add.getIndices().empty() &&
         add->getParentOfType<LevelsOp>() && !runsInTiles(add);
}

void DeferWeightGradients::runOnOperation() {
  // Examples that are alike gain more from lanes, and could not run an outer
  // sum. But they differ in real fields, which many models lack.
  bool mayBeAlike = false;
  getOperation().walk([&](tree::FieldOp field) {
    mayBeAlike |= tree::isReal(field.getType());
  });
  SmallVector<AddOp> adds;
  getOperation().walk([&](AddOp add) {
    if (add->getParentOfType<RowsOp>() &&
        (!runsInLanes(add) || (!mayBeAlike && gainsInLanes(add))))
      adds.push_back(add);
  });
  for (AddOp add : adds)
    defer(add, tables);
}

} // namespace espalier::batch
