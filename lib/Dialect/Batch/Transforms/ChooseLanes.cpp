// Marks the row-wise steps that run faster with a row in each lane.

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Axis.h"

#include "llvm/ADT/MapVector.h"

#include <bit>

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_CHOOSELANES
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {
struct ChooseLanes : impl::ChooseLanesBase<ChooseLanes> {
  void runOnOperation() override;
};
} // namespace

/// Compares the instructions for a vector's worth of rows. In lanes, arithmetic
/// is done once for all, but each lane finds its own place in memory.
static bool gainsFromLanes(RowsOp step) {
  constexpr int64_t lanes = costs::mostRowLanes;
  int64_t byRow = 0, inLanes = 0;
  step.getBody().walk([&](Operation *op) {
    auto [each, elements] = workOf(op);
    byRow += lanes * each *
             (elements / lanes +
              std::popcount(static_cast<uint64_t>(elements % lanes)));
    inLanes += each * elements;
    if (isStructure(op) || op->hasTrait<tree::Read>() ||
        isa<LoadOp, StoreOp, AddOp>(op)) {
      byRow += lanes;
      inLanes += 3 * lanes * (elements / 4 + elements % 4);
    }
  });
  return inLanes < byRow;
}

/// Whether an op's result depends on the order of its arithmetic, which is
/// another in lanes.
static bool roundsByOrder(Operation *op) {
  using tree::Combiner;
  // Any other loop is saved, and a scalar's terms go in one order everywhere.
  if (auto loop = dyn_cast<tree::ReduceOp>(op))
    return !tree::privateRowOf(op) &&
           llvm::any_of(loop.getResultTypes(), llvm::IsaPred<ShapedType>);
  auto reduction = dyn_cast<tree::Reduction>(op);
  if (!reduction)
    return false;
  tree::Nest nest = reduction.getNest();
  return nest.numTerms() > 1 && nest.combiner != Combiner::Max &&
         nest.combiner != Combiner::Min;
}

/// Equal for an op and any copy of it that an adjoint recomputes.
static size_t signatureOf(Operation *op) {
  if (isa<tree::ReduceOp>(op))
    return 0;
  // A product's letters may have been renamed, and its operands swapped.
  tree::Nest nest = cast<tree::Reduction>(op).getNest();
  return llvm::hash_combine(op->getName(), nest.combiner, nest.numTerms(),
                            llvm::product_of(nest.shape));
}

/// A product with a weight is saved instead.
static bool mayBeRecomputedSum(Operation *op) {
  auto product = dyn_cast<tree::ContractOp>(op);
  return roundsByOrder(op) &&
         !(product && tree::weightOf(product) && tree::privateRowOf(op));
}

/// An adjoint must recompute a condition or a maximum bit for bit. So no sum
/// may be taken in lanes in one step, and row by row in another.
static void keepRoundingEqual(ArrayRef<RowsOp> steps) {
  llvm::MapVector<size_t, SmallVector<RowsOp>> users;
  for (RowsOp step : steps)
    step.getBody().walk([&](Operation *op) {
      if (mayBeRecomputedSum(op))
        users[llvm::hash_combine(signatureOf(op), step.getRow().getType())]
            .push_back(step);
    });
  for (bool changed = true; std::exchange(changed, false);)
    for (auto &[signature, group] : users)
      if (!llvm::all_of(group, runsInLanes))
        for (RowsOp step : group)
          changed |= static_cast<bool>(step->removeAttr(lanesAttrName));
}

static bool hasSumOrProduct(RowsOp step) {
  auto visit = [](Operation *op) {
    return roundsByOrder(op) || isa<tree::ContractOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return step.getBody().walk(visit).wasInterrupted();
}

/// Whether a product with a weight runs faster as a step of its own.
static bool hasLargeProduct(RowsOp step) {
  auto visit = [](tree::ContractOp op) {
    return tree::weightOf(op) &&
                   workOf(op).elements >= costs::leastBatchedElements
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return step.getBody().walk(visit).wasInterrupted();
}

/// Whether a step multiplies level by level, which costs lanes as much for one
/// row as for many, and is free to round either way.
static bool wantsRowForm(RowsOp step) {
  bool multiplies = false, recomputes = false;
  step.getBody().walk([&](Operation *op) {
    multiplies |= isa<tree::ContractOp>(op);
    recomputes |= mayBeRecomputedSum(op);
  });
  return multiplies && !recomputes && step->getParentOfType<LevelsOp>();
}

void ChooseLanes::runOnOperation() {
  auto program = tree::onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  auto yes = UnitAttr::get(&getContext());
  program->setAttr(lanesAttrName, yes);
  SmallVector<RowsOp> steps;
  program.walk([&](RowsOp step) { steps.push_back(step); });
  for (RowsOp step : steps) {
    if (isa<tree::OnceType>(step.getRow().getType()) || !isNarrow(step) ||
        hasLargeProduct(step) ||
        !(hasSumOrProduct(step) || gainsFromLanes(step)))
      continue;
    Operation *op = obstacleToLanes(step);
    if (!op)
      step->setAttr(lanesAttrName, yes);
    else if (!tree::isPer(program)) // Or else positions fill the lanes.
      emitRemark(op->getLoc())
          << "these narrow tensors leave most of each vector idle: "
          << op->getName() << " keeps the nodes from running side by side";
  }
  keepRoundingEqual(steps);
  for (RowsOp step : steps)
    if (runsInLanes(step) && wantsRowForm(step))
      step->setAttr(lanesAttrName,
                    Builder(step).getI64IntegerAttr(costs::leastRowsInLanes));
}

} // namespace espalier::batch
