// Moves what is the same at all positions of the axis out of the code that runs
// for each of them.

#include "../Dependence.h"
#include "Steps.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SPLITAXIS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

class Hoister {
public:
  Hoister(CaseOp rowCase, const Varying &varying, bool inLanes)
      : rowCase(rowCase), varying(varying), inLanes(inLanes) {}
  void run();

private:
  /// The one row that a value depends on, which is null if it needs none, and
  /// the constructors at which it is computed.
  using Owner = std::pair<Value, Attribute>;

  void consider(Value value);
  void move(Owner owner, ArrayRef<Value> values) const;
  Slice sliceOf(ArrayRef<Value> values, Value row) const {
    return {rowCase, values, [&](Value leaf) { return leaf == row; }};
  }
  ArrayAttr constructorsAt(Operation *op, Value row) const;

  CaseOp rowCase;
  const Varying &varying;
  bool inLanes;
  DenseSet<Value> considered;
  DenseMap<Value, Owner> owners; ///< Of the values that are to move.
};

struct SplitAxis : impl::SplitAxisBase<SplitAxis> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

/// A copy of the sweep takes over the columns that lack the axis. Pruning then
/// removes from each what the other has.
static void splitColumns(Sweep sweep, const Varying &varying) {
  if (llvm::all_equal(llvm::map_range(sweep->getResults(), std::ref(varying))))
    return;
  Operation *copy = OpBuilder(sweep.operation()).clone(*sweep.operation());
  for (auto [column, own, shared] :
       llvm::zip_equal(sweep->getResults(), sweep.body().getArguments(),
                       copy->getResults())) {
    if (varying(column))
      continue;
    column.replaceAllUsesWith(shared);
    own.replaceUsesWithIf(
        shared, [](OpOperand &use) { return isa<AtOp>(use.getOwner()); });
  }
}

/// A map also runs where a branch would not. There a column may hold anything,
/// which is harmless unless it is taken for a node or a divisor.
static bool needsItsBranch(Operation *op) {
  if (isa<arith::FloorDivSIOp, arith::RemSIOp>(op))
    return !matchPattern(op->getOperand(1), m_Constant());
  return isa<AtOp>(op) && isa<NodeType>(op->getResult(0).getType());
}

static bool isWorthMoving(const Slice &slice) {
  int64_t work = 0;
  for (Operation *op : slice.ops)
    if (!op->hasTrait<Read>() && llvm::any_of(op->getResultTypes(), isReal))
      work += workOf(op);
  return work >= costs::leastHoistedWork || slice.contains(isCostly);
}

ArrayAttr Hoister::constructorsAt(Operation *op, Value row) const {
  for (; op != rowCase; op = op->getParentOp())
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
        branch && op->getBlock() == branch.thenBlock())
      if (auto test = branch.getCondition().getDefiningOp<IsOp>();
          test && test.getNode() == row)
        return test.getConstructors();
  return row == CaseOp(rowCase).getRow() ? CaseOp(rowCase).getConstructorsAttr()
                                         : ArrayAttr();
}

void Hoister::consider(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<UnreadOp>(op) || varying(value) ||
      !rowCase->isProperAncestor(op) || !considered.insert(value).second)
    return;
  // A column holds no tensor of conditions, and need not hold repeats.
  bool fits = isReal(value.getType()) && !isa<BroadcastOp>(op);
  SmallVector<Value> rows = {rowCase.getRow()};
  if (inLanes)
    rows.insert(rows.begin(), Value());
  for (Operation *loop = op; (loop = loop->getParentOfType<ReduceOp>());)
    if (Value member = cast<ReduceOp>(loop).getMember();
        isa<NodeType>(member.getType()))
      rows.push_back(member);
  for (Value row : fits ? ArrayRef(rows) : ArrayRef<Value>()) {
    Slice slice = sliceOf(value, row);
    if (!slice.movable || slice.contains(needsItsBranch))
      continue;
    if (isWorthMoving(slice))
      owners[value] = {row, row ? constructorsAt(op, row) : ArrayAttr()};
    return;
  }
  if (inLanes && isa<ScalarImplementation, ContractOp>(op))
    emitRemark(op->getLoc(),
               "this lacks the axis, but is computed for each tile of it, "
               "since it depends on two nodes; make it a function of one");
  for (Value operand : valuesUsedBy(op))
    consider(operand);
}

void Hoister::move(Owner owner, ArrayRef<Value> values) const {
  Value row = owner.first;
  ValueRange columns =
      sliceOf(values, row)
          .copyToMap(row ? row.getType()
                         : OnceType::get(CaseOp(rowCase).getContext()),
                     cast_or_null<ArrayAttr>(owner.second), "hoisted",
                     [](OpBuilder &, Value, Value own) { return own; });
  for (auto [value, column] : llvm::zip_equal(values, columns)) {
    ImplicitLocOpBuilder builder(value.getLoc(), value.getDefiningOp());
    Value(value).replaceAllUsesWith(
        AtOp::create(builder, column, row ? row : OnlyRowOp::create(builder)));
  }
}

void Hoister::run() {
  if (llvm::none_of(rowCase.getFills(), std::ref(varying)))
    return;
  rowCase.getBody().walk([&](Operation *op) {
    if (!op->hasTrait<OpTrait::IsTerminator>()) {
      if (varying.touches(op))
        llvm::for_each(op->getOperands(), [&](Value v) { consider(v); });
      return;
    }
    for (auto [value, taker] : llvm::zip_equal(op->getOperands(), takersOf(op)))
      if (varying(taker))
        consider(value);
  });

  // Earlier values move first, so that later ones read them from their columns.
  llvm::MapVector<Owner, SmallVector<Value>> groups;
  rowCase.getBody().walk([&](Operation *op) {
    for (Value result : op->getResults())
      if (auto found = owners.find(result); found != owners.end())
        groups[found->second].push_back(result);
  });
  for (const auto &[owner, values] : groups)
    move(owner, values);
}

OpPassManager tidyingPasses() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createPrune());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
  return passes;
}

void SplitAxis::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program || !hasAxis(program))
    return;
  Varying varying(program);
  bool inLanes = lanes && !varying.findChosenNode();
  if (inLanes) {
    program->setAttr(tiledAttrName, UnitAttr::get(&getContext()));
    for (Sweep sweep : sweepsOf(program))
      splitColumns(sweep, varying);
  }
  // The copies are new to `varying`, so nothing moves out of them.
  for (CaseOp rowCase : casesOf(getOperation()))
    if (isa<NodeType, ExampleType>(rowCase.getRow().getType()))
      Hoister(rowCase, varying, inLanes).run();
  if (!inLanes)
    shareBetweenPositions(program);
  OpPassManager tidying = tidyingPasses();
  if (failed(runPipeline(tidying, getOperation())))
    signalPassFailure();
}

} // namespace espalier::tree
