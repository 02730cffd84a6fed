// Writes a program that has a long axis in its tensors for one position of it,
// as one with `per` fields is written.
//
// The axis keeps a size of 1. Scalars would not do: a choice between them sends
// nothing back to the other side, where one between tensors sends a zero.

#include "../Dependence.h"
#include "Shares.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_FINDAXIS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct FindAxis : impl::FindAxisBase<FindAxis> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

static Expr position(Emitter &builder) {
  return {builder, PositionOp::create(builder)};
}

/// What a field or a constant has at the position.
static Value partOf(Emitter &builder, Value whole, int place) {
  auto part = cast<ShapedType>(resized(whole.getType(), place, 1));
  if (SplatElementsAttr all; matchPattern(whole, m_Constant(&all)))
    return arith::ConstantOp::create(builder, all.resizeSplat(part));
  if (whole.getDefiningOp<UnreadOp>())
    return UnreadOp::create(builder, part);
  SmallVector<int64_t> shape(part.getShape());
  shape.erase(shape.begin() + place);
  Type type = typeWithShape(part.getElementType(), shape);
  return broadcast({builder, IndexOp::create(builder, type, whole, place,
                                             position(builder))},
                   part, otherAxes(part.getRank(), place));
}

static void shorten(const LongAxis &axis) {
  for (auto [value, place] : axis.values) {
    Type type = value.getType();
    Value(value).setType(
        isa<ColumnType>(type)
            ? ColumnType::get(rowTypeOf(type),
                              resized(valueTypeOf(type), place, 1))
            : resized(type, place, 1));
  }
  for (auto [use, place] : axis.sources) {
    Emitter builder(use->get().getLoc(), use->getOwner());
    use->set(partOf(builder, use->get(), place));
  }
}

/// Makes a share of a value that is the same at all positions, by giving it all
/// to the first.
static void giveToFirstPosition(OpOperand &use) {
  if (use.get().getDefiningOp<UnreadOp>())
    return;
  Emitter builder(use.getOwner()->getLoc(), use.getOwner());
  use.set(zeroUnless(position(builder) == 0, {builder, use.get()}));
}

static void rewrite(ProgramOp program, const LongAxis &axis,
                    const Shares &shares) {
  Builder builder(program);
  for (OpOperand *use : shares.wholeTerms())
    giveToFirstPosition(*use);
  shorten(axis);
  for (auto entry : program.getOps<EntryOp>()) {
    SmallVector<int64_t> sums;
    for (auto [number, column] : llvm::enumerate(entry.getValues()))
      if (shares(column))
        sums.push_back(static_cast<int64_t>(number));
    entry->setAttr(sumsAttrName, builder.getDenseI64ArrayAttr(sums));
  }
  program->setAttr(positionsAttrName, builder.getI64IntegerAttr(axis.length));
}

/// Whether an op that lacks the axis cannot leave a loop that has it, since it
/// needs both the member and another row.
static bool staysInLoop(Operation *op,
                        function_ref<bool(Operation *)> isByPosition) {
  auto loop = op->getParentOfType<ReduceOp>();
  if (!loop || !isByPosition(loop) || op->getNumResults() != 1)
    return false;
  auto isRow = [](Value value) {
    return isa<BlockArgument>(value) && !isa<ColumnType>(value.getType());
  };
  return Slice(op->getParentOfType<CaseOp>(), {op->getResult(0)}, isRow)
             .leaves.size() > 1;
}

/// An op that would be slower at each position than it is on whole tensors.
static Obstacle findSlowOp(ProgramOp program, const LongAxis &axis,
                           const Shares &shares) {
  auto isByPosition = [&](Operation *op) {
    return axis.runsThrough(op) ||
           llvm::any_of(op->getResults(), std::ref(shares));
  };
  Operation *tooWide = nullptr, *costliest = nullptr;
  auto checkWidth = [&](Operation *op, Value value, int place) {
    if (llvm::product_of(shapeOf(value.getType())) >
        costs::widestAtPosition * (place < 0 ? 1 : axis.length))
      tooWide = op;
  };
  int64_t divided = 0, repeated = 0;
  program.walk([&](Operation *op) {
    if (op->getNumRegions() ||
        !(isByPosition(op) || staysInLoop(op, isByPosition)))
      return;
    // An operand's adjoint has a value for each position too.
    for (OpOperand &use : op->getOpOperands())
      checkWidth(op, use.get(), axis.placeIn(use));
    for (Value result : op->getResults())
      checkWidth(op, result, axis.placeIn(result));
    if (axis.runsThrough(op)) {
      divided += workOf(op);
    } else if (!op->hasTrait<Read>()) {
      repeated += workOf(op);
      costliest = costliest && workOf(costliest) >= workOf(op) ? costliest : op;
    }
  });
  if (tooWide)
    return {tooWide, "this is too large to keep for each position"};
  if (repeated * axis.length > divided)
    return {costliest, "each position would repeat this, which lacks the axis"};
  return {};
}

/// A network's hidden units are no axis of observations, and get no remark.
static bool meetsData(const LongAxis &axis, Operation *obstacle) {
  auto isField = [](Value value) { return value.getDefiningOp<FieldOp>(); };
  return isa<FieldOp>(obstacle) ||
         llvm::any_of(obstacle->getOperands(), isField) ||
         llvm::any_of(axis.sources.keys(),
                      [&](OpOperand *use) { return isField(use->get()); });
}

void FindAxis::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program || hasAxis(program))
    return;
  SmallVector<LongAxis> axes =
      longAxesOf(program, least > 0 ? least : costs::leastTiledAxis);
  std::ranges::sort(axes, std::greater(), &LongAxis::bytesPerNode);
  llvm::MapVector<int64_t, Obstacle> obstacles;
  for (const LongAxis &axis : axes) {
    if (least <= 0 && axis.bytesPerNode() < costs::leastTiledBytes)
      break;
    Shares shares(program, axis);
    Obstacle obstacle = shares.obstacle.op ? shares.obstacle
                                           : findSlowOp(program, axis, shares);
    if (!obstacle.op)
      return rewrite(program, axis, shares);
    if (meetsData(axis, obstacle.op))
      obstacles.insert({axis.length, obstacle});
  }
  for (auto [length, obstacle] : obstacles)
    emitRemark(obstacle.op->getLoc())
        << "the axis of " << length
        << " does not run in tiles that fit the cache: " << obstacle.reason;
}

} // namespace espalier::tree
