// Finds and applies an op's derivative rule.

#include "Rules.h"

#include "espalier/Dialect/Tree/Functions/Functions.h"

#include "espalier/Autodiff/Differentiable.cpp.inc"

using namespace mlir;

namespace espalier::autodiff {

bool hasRule(Operation *op) {
  const tree::ElementFunction *function = tree::functionOf(op);
  return function ? function->adjoints[0] != nullptr : isa<Differentiable>(op);
}

void pullBack(Operation *op, RuleContext &c) {
  const tree::ElementFunction *function = tree::functionOf(op);
  if (!function)
    return cast<Differentiable>(op).pullBack(c);
  tree::ElementFunction::Call call = {c.primal(op->getOperands().front()),
                                      c.primal(op->getOperands().back()),
                                      c.primal(op->getResult(0)), c.adjoint()};
  for (auto [operand, adjoint] :
       llvm::zip(op->getOperands(), function->adjoints))
    c.send(operand, [&] { return adjoint(call); });
}

} // namespace espalier::autodiff
