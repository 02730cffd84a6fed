// Places each step before, within or after the loop over tiles.

#include "TilePlan.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;

namespace espalier::batch {

namespace {
enum Access : uint8_t { Reads = 1, Adds = 2, Sets = 4 };
} // namespace

static constexpr StringLiteral needsTotal =
    "this needs a sum along the whole of it";

/// Whether two steps must keep their order.
static bool conflict(const TilePlan::Step &a, const TilePlan::Step &b) {
  return llvm::any_of(a.accesses, [&](auto access) {
    unsigned other = b.accesses.lookup(access.first),
             both = access.second | other;
    return other && both != Reads && both != Adds;
  });
}

bool isAdditive(Operation *op) {
  if (auto collapse = dyn_cast<tree::CollapseOp>(op))
    return collapse.getCombiner() == tree::Combiner::Sum;
  return op->hasTrait<tree::MovesElements>() ||
         isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::SelectOp,
             tree::PlaceOp, tree::StopGradientOp>(op);
}

void TilePlan::listSteps(ProgramOp program) {
  DenseMap<Attribute, Value> derived;
  auto record = [&](Step &step, Operation *op) {
    if (axis.runsThrough(op))
      step.place = Place::Within;
    if (auto derive = dyn_cast<DeriveOp>(op))
      derived[derive.getParameterAttr()] = derive.getBuffer();
    if (auto param = dyn_cast<tree::ParamOp>(op))
      if (Value buffer = derived.lookup(param.getParameterAttr()))
        step.accesses[buffer] |= Reads;
    for (Value operand : op->getOperands()) {
      if (!isa<BufferType>(operand.getType()))
        continue;
      if (!isa<LoadOp, StoreOp, AddOp, ClearOp, DeriveOp>(op))
        obstacle = {op, "this is not row-wise code"};
      step.accesses[operand] |= isa<LoadOp>(op)  ? Reads
                                : isa<AddOp>(op) ? Adds
                                                 : Sets;
    }
  };
  for (auto phase : program.getOps<PhaseOp>())
    for (Operation &op : phase.getOps()) {
      steps.emplace_back().op = &op;
      op.walk([&](Operation *inner) { record(steps.back(), inner); });
    }
}

void TilePlan::walkLoop(function_ref<void(Operation *)> visit) const {
  for (const Step &step : steps)
    if (step.place == Place::Within)
      step.op->walk(visit);
}

bool TilePlan::isLinear(Operation *op) const {
  if (isa<arith::MulFOp, tree::ContractOp>(op))
    return isShare(op->getOperand(0)) != isShare(op->getOperand(1));
  return isa<arith::DivFOp>(op) ? !isShare(op->getOperand(1)) : isAdditive(op);
}

/// Whether a value decides nothing but how tensors with the axis are computed.
bool TilePlan::onlyPicksCode(Value test) const {
  return llvm::all_of(test.getUsers(), [&](Operation *user) {
    if (isa<arith::CmpFOp>(user))
      return onlyPicksCode(user->getResult(0));
    return isa<scf::IfOp, arith::SelectOp>(user) &&
           !user->walk([](Operation *inner) {
                  return WalkResult(failure(isa<StoreOp, AddOp>(inner)));
                })
                .wasInterrupted() &&
           llvm::all_of(user->getResults(), [&](Value result) {
             return axis.placeIn(result) >= 0;
           });
  });
}

void TilePlan::findShares(Operation *op) {
  auto share = [&](Value result, bool allowed, StringRef reason = needsTotal) {
    shares.insert(result);
    if (!allowed && !obstacle.op)
      obstacle = {op, reason};
  };
  bool takesShare =
      llvm::any_of(op->getOperands(), [&](Value v) { return isShare(v); });
  if (axis.isReducedBy(op)) {
    Value result = op->getResult(0);
    if (op->hasAttr(tree::shortcutTestName) && onlyPicksCode(result))
      return;
    share(result, !takesShare && axis.placeIn(result) < 0);
    share(result,
          cast<tree::Reduction>(op).getNest().combiner == tree::Combiner::Sum,
          "this reduction along it is not a sum");
  } else if (!takesShare || isa<ClearOp, DeriveOp>(op)) {
    return;
  } else if (isa<LoadOp>(op)) {
    shares.insert(op->getResult(0));
  } else if (isa<StoreOp, AddOp>(op)) {
    shares.insert(op->getOperand(1));
  } else if (isa<scf::YieldOp, tree::YieldOp>(op)) {
    auto loop = dyn_cast<tree::ReduceOp>(op->getParentOp());
    for (auto [value, result] :
         llvm::zip(op->getOperands(), op->getParentOp()->getResults()))
      if (isShare(value))
        share(result, !loop || loop.getCombiner(result.getResultNumber()) ==
                                   tree::Combiner::Sum);
  } else {
    share(op->getResult(0), isLinear(op) && !axis.runsThrough(op));
  }
}

void TilePlan::findRefilled() {
  DenseMap<Value, unsigned> accesses;
  for (const Step &step : steps)
    if (step.place == Place::Within)
      for (auto [buffer, access] : step.accesses)
        accesses[buffer] |= access;
  for (auto [buffer, access] : accesses)
    if (access & Reads && access != Reads)
      refilled.insert(buffer);
}

/// Places the steps outside the loop. Returns whether some had to join it.
bool TilePlan::growLoop() {
  bool grew = false;
  auto join = [&](Step &step) {
    grew |= std::exchange(step.place, Place::Within) != Place::Within;
  };
  for (auto [number, step] : llvm::enumerate(steps)) {
    for (auto [buffer, access] : step.accesses)
      if (isRefilled(buffer) && (access != Reads || isShare(buffer)))
        join(step);
    for (Step &earlier : MutableArrayRef(steps).take_front(number)) {
      if (earlier.place == Place::Before || !conflict(earlier, step))
        continue;
      if (step.place == Place::Within)
        join(earlier);
      else
        step.place = Place::After;
    }
  }
  return grew;
}

TilePlan::TilePlan(ProgramOp program, const LongAxis &axis)
    : obstacle(axis.obstacle), axis(axis) {
  if (obstacle.op)
    return;
  listSteps(program);
  for (bool changed = true; changed && !obstacle.op;) {
    size_t known = shares.size();
    walkLoop([&](Operation *op) { findShares(op); });
    findRefilled();
    changed = growLoop() || shares.size() > known;
  }
  if (obstacle.op)
    return;
  for (auto result : program.getOps<ExportOp>())
    if (isRefilled(result.getBuffer()) && isShare(result.getBuffer()))
      obstacle = {result, needsTotal};
  for (const Step &step : steps)
    if (isa<DeriveOp>(step.op) && step.place != Place::Before)
      obstacle = {step.op, "a weight depends on it"};
}

} // namespace espalier::batch
