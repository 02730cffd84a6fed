// Derivative rules of the math dialect.

#include "Rules.h"

#include <numbers>

using namespace mlir;
using namespace mlir::math;

namespace espalier::autodiff {

/// The rule of y = f(x), from x, y and the adjoint g.
static void unary(Operation *op, RuleContext &c,
                  function_ref<Expr(Expr x, Expr y, Expr g)> part) {
  c.send(op->getOperand(0), [&] {
    return part(c.primal(op->getOperand(0)), c.primal(op->getResult(0)),
                c.adjoint());
  });
}

template <>
void rule(ExpOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g * y; });
}

template <>
void rule(LogOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g / x; });
}

template <>
void rule(Log1pOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g / (1 + x); });
}

template <>
void rule(SqrtOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g / (y + y); });
}

template <>
void rule(TanhOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g * (1 - y * y); });
}

template <>
void rule(ErfOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) {
    return g * (2 * std::numbers::inv_sqrtpi) * (-(x * x)).apply<ExpOp>();
  });
}

template <>
void rule(AbsFOp op, RuleContext &c) {
  unary(op, c,
        [](Expr x, Expr y, Expr g) { return g * x.apply<tree::SignOp>(); });
}

template <>
void rule(SinOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return g * x.apply<CosOp>(); });
}

template <>
void rule(CosOp op, RuleContext &c) {
  unary(op, c, [](Expr x, Expr y, Expr g) { return -(g * x.apply<SinOp>()); });
}

/// As PyTorch: x ** 0 is constant in x, and 0 ** p in p for p >= 0.
template <>
void rule(PowFOp op, RuleContext &c) {
  Expr x = c.primal(op.getLhs()), p = c.primal(op.getRhs()), g = c.adjoint();
  c.send(op.getLhs(),
         [&] { return zeroUnless(p != 0, g * (p * x.apply<PowFOp>(p - 1))); });
  c.send(op.getRhs(), [&] {
    Expr slope = c.primal(op) * x.apply<LogOp>();
    return g * select(x == 0, select(p >= 0, like(x, 0), slope), slope);
  });
}

void attachMathRules(MLIRContext *context) {
  attachRules<ExpOp, LogOp, Log1pOp, SqrtOp, TanhOp, ErfOp, AbsFOp, SinOp,
              CosOp, PowFOp>(context);
}

} // namespace espalier::autodiff
