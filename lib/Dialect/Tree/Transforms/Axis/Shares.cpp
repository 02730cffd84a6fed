// Follows the sums along a long axis to the results.

#include "Shares.h"

using namespace mlir;

namespace espalier::tree {

/// Whether an op is linear in all its real operands at once.
static bool isAdditive(Operation *op) {
  if (auto collapse = dyn_cast<CollapseOp>(op))
    return collapse.getCombiner() == Combiner::Sum;
  return op->hasTrait<MovesElements>() ||
         isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::SelectOp,
             PlaceOp, StopGradientOp>(op);
}

bool Shares::isLinear(Operation *op) const {
  auto isShare = [&](unsigned i) { return (*this)(op->getOperand(i)); };
  if (isa<arith::MulFOp, ContractOp>(op))
    return isShare(0) != isShare(1);
  return isa<arith::DivFOp>(op) ? !isShare(1) : isAdditive(op);
}

void Shares::follow(Operation *op) {
  auto share = [&](Value result, bool allowed,
                   StringRef reason =
                       "this needs a sum along the whole of it") {
    values.insert(finishedColumn(result));
    if (!allowed && !obstacle.op)
      obstacle = {op, reason};
  };
  bool takesShare = llvm::any_of(op->getOperands(), std::ref(*this));
  if (axis.isReducedBy(op)) {
    Value result = op->getResult(0);
    share(result, !takesShare && axis.placeIn(result) < 0);
    auto reduction = dyn_cast<Reduction>(op);
    share(result, !reduction || reduction.getNest().combiner == Combiner::Sum,
          "this reduction along it is not a sum");
  } else if (!takesShare || isa<CaseOp, EntryOp>(op)) {
    return;
  } else if (isa<scf::YieldOp, YieldOp>(op)) {
    auto loop = dyn_cast<ReduceOp>(op->getParentOp());
    for (auto [number, value, taker] :
         llvm::enumerate(op->getOperands(), takersOf(op)))
      if ((*this)(value))
        share(taker, !loop || loop.getCombiner(number) == Combiner::Sum);
  } else {
    share(op->getResult(0),
          isa<AtOp>(op) || (isLinear(op) && !axis.runsThrough(op)));
  }
}

Shares::Shares(ProgramOp program, const LongAxis &axis)
    : obstacle(axis.obstacle), program(program), axis(axis) {
  for (size_t known = -1;
       !obstacle.op && std::exchange(known, values.size()) != values.size();)
    program.walk([&](Operation *op) { follow(op); });
}

SmallVector<OpOperand *> Shares::wholeTerms() const {
  SmallVector<OpOperand *> uses;
  ProgramOp(program).walk([&](Operation *op) {
    bool yields = isa<scf::YieldOp, YieldOp>(op);
    if (!yields && (!isAdditive(op) || axis.isReducedBy(op)))
      return;
    for (OpOperand &use : op->getOpOperands())
      if (isReal(use.get().getType()) && !(*this)(use.get()) &&
          (*this)(yields ? takersOf(op)[use.getOperandNumber()]
                         : op->getResult(0)))
        uses.push_back(&use);
  });
  return uses;
}

} // namespace espalier::tree
