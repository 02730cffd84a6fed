// Rewrites products with expressions of weights as products with the weights.

#include "Slice.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_EXPOSEWEIGHTS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct ExposeWeights : impl::ExposeWeightsBase<ExposeWeights> {
  void runOnOperation() override;
};
} // namespace

static constexpr int deepest = 6;

/// Whether a tensor is one scalar throughout.
static bool isUniform(Value value) {
  auto repeat = value.getDefiningOp<BroadcastOp>();
  SplatElementsAttr splat;
  return repeat ? repeat.getAxes().empty()
                : matchPattern(value, m_Constant(&splat));
}

/// Whether a value is a weight, or a sum of multiples of weights.
static bool isLinearInWeights(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || depth > deepest)
    return false;
  auto linear = [&](unsigned i) {
    return isLinearInWeights(op->getOperand(i), depth + 1);
  };
  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return linear(0) && linear(1);
  if (isa<arith::MulFOp>(op))
    return (isUniform(op->getOperand(0)) && linear(1)) ||
           (isUniform(op->getOperand(1)) && linear(0));
  return static_cast<bool>(asWeight(value));
}

/// The product, with `weight` as its operand on one side.
static Expr distribute(Emitter &builder, ContractOp product, unsigned side,
                       Value weight) {
  Operation *op = weight.getDefiningOp();
  auto inner = [&](unsigned i) {
    return distribute(builder, product, side, op->getOperand(i));
  };
  if (isa<arith::AddFOp, arith::SubFOp>(op)) {
    Expr lhs = inner(0), rhs = inner(1);
    return isa<arith::AddFOp>(op) ? lhs + rhs : lhs - rhs;
  }
  if (isa<arith::MulFOp>(op)) {
    unsigned factor = isUniform(op->getOperand(0)) ? 0 : 1;
    Expr result = inner(1 - factor);
    Value scale = op->getOperand(factor);
    if (SplatElementsAttr splat; matchPattern(scale, m_Constant(&splat)))
      return splat.getSplatValue<APFloat>().convertToDouble() * result;
    Expr scalar(builder, scale.getDefiningOp<BroadcastOp>().getInput());
    return broadcast(scalar, result.type(), {}) * result;
  }

  Value other = product->getOperand(1 - side);
  return {builder,
          ContractOp::create(builder, product.getType(), product.getSpec(),
                             side ? other : weight, side ? weight : other)};
}

void ExposeWeights::runOnOperation() {
  getOperation().walk([](ContractOp product) {
    if (weightOf(product))
      return;
    for (unsigned side : {0, 1}) {
      Value weight = product->getOperand(side);
      if (!isWorthBatching(weight.getType()) || !isLinearInWeights(weight))
        continue;
      Emitter builder(product.getLoc(), product);
      product.getResult().replaceAllUsesWith(
          distribute(builder, product, side, weight));
      product.erase();
      return;
    }
  });
}

} // namespace espalier::tree
