// Derivative rules of the arith dialect.

#include "Rules.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;
using namespace mlir::arith;

namespace espalier::autodiff {

template <>
void rule(AddFOp op, RuleContext &c) {
  c.send(op.getLhs(), [&] { return c.adjoint(); });
  c.send(op.getRhs(), [&] { return c.adjoint(); });
}

template <>
void rule(SubFOp op, RuleContext &c) {
  c.send(op.getLhs(), [&] { return c.adjoint(); });
  c.send(op.getRhs(), [&] { return -c.adjoint(); });
}

template <>
void rule(NegFOp op, RuleContext &c) {
  c.send(op.getOperand(), [&] { return -c.adjoint(); });
}

template <>
void rule(MulFOp op, RuleContext &c) {
  c.send(op.getLhs(), [&] { return c.adjoint() * c.primal(op.getRhs()); });
  c.send(op.getRhs(), [&] { return c.adjoint() * c.primal(op.getLhs()); });
}

template <>
void rule(DivFOp op, RuleContext &c) {
  // A divisor that is repeated is inverted once.
  auto repeated = op.getRhs().getDefiningOp<tree::BroadcastOp>();
  Expr scaled =
      repeated
          ? c.adjoint() * tree::broadcast(1 / c.primal(repeated.getInput()),
                                          op.getType(), repeated.getAxes())
          : c.adjoint() / c.primal(op.getRhs());
  c.send(op.getLhs(), [&] { return scaled; });
  c.send(op.getRhs(), [&] { return -(scaled * c.primal(op)); });
}

template <>
void rule(RemFOp op, RuleContext &c) {
  c.send(op.getLhs(), [&] { return c.adjoint(); });
  c.send(op.getRhs(), [&] {
    Expr times = (c.primal(op.getLhs()) - c.primal(op)) / c.primal(op.getRhs());
    return -(c.adjoint() * times.apply<math::RoundEvenOp>());
  });
}

/// The side that was chosen gets the adjoint; equal sides get half each.
static void pullBackExtreme(Operation *op, RuleContext &c, bool greatest) {
  for (unsigned side : {0, 1})
    c.send(op->getOperand(side), [&] {
      Expr own = c.primal(op->getOperand(side));
      Expr other = c.primal(op->getOperand(1 - side));
      Expr lost = greatest ? own < other : own > other;
      Expr part = select(own == other, c.adjoint() * 0.5, c.adjoint());
      return select(lost, like(part, 0), part);
    });
}

template <>
void rule(MaximumFOp op, RuleContext &c) {
  pullBackExtreme(op, c, /*greatest=*/true);
}

template <>
void rule(MinimumFOp op, RuleContext &c) {
  pullBackExtreme(op, c, /*greatest=*/false);
}

template <>
void rule(SelectOp op, RuleContext &c) {
  Expr condition = c.primal(op.getCondition()), g = c.adjoint();
  if (!isa<ShapedType>(condition.type())) {
    c.sendIf(op.getTrueValue(), condition);
    c.sendIf(op.getFalseValue(), condition == 0);
    return;
  }
  c.send(op.getTrueValue(), [&] { return zeroUnless(condition, g); });
  c.send(op.getFalseValue(), [&] { return select(condition, like(g, 0), g); });
}

void attachArithRules(MLIRContext *context) {
  attachRules<AddFOp, SubFOp, NegFOp, MulFOp, DivFOp, RemFOp, MaximumFOp,
              MinimumFOp, SelectOp>(context);
}

} // namespace espalier::autodiff
