// Rewrites products with expressions of weights as products with the weights.

#include "Slice.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_EXPOSEWEIGHTS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct ExposeWeights : impl::ExposeWeightsBase<ExposeWeights> {
  void runOnOperation() override;
};
} // namespace

/// A batched product is faster even if it wastes all but this share of its
/// work.
static constexpr int64_t mostWaste = 4;
static constexpr int deepest = 6;

/// Whether a tensor is one scalar throughout.
static bool isUniform(Value value) {
  auto repeat = value.getDefiningOp<BroadcastOp>();
  SplatElementsAttr splat;
  return repeat ? repeat.getAxes().empty()
                : matchPattern(value, m_Constant(&splat));
}

/// Whether a value is a weight that zeros may be multiplied by. A frozen or
/// derived one, or one that starts with an infinity, may be a mask.
static bool isFiniteWeight(Value value) {
  auto param = value.getDefiningOp<ParamOp>();
  if (!param)
    return false;
  auto declared = lookup<ParameterOp>(param, param.getParameterAttr());
  return !declared.getFrozen() && !declared.getDerived() &&
         (!declared.getInitial() ||
          llvm::all_of(declared.getInitial()->getValues<double>(),
                       [](double x) { return std::isfinite(x); }));
}

/// Whether a value is a weight, a large slice of one, or a sum of multiples of
/// such values.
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
  if (auto part = dyn_cast<SliceOp>(op))
    return isFiniteWeight(part.getInput()) &&
           part.getInput().getType().getNumElements() <=
               mostWaste * llvm::product_of(shapeOf(part.getType()));
  return isa<ParamOp>(op);
}

/// Zeros around a value along an axis, up to `size`.
static Value padded(Emitter &builder, Value value, int64_t axis, int64_t offset,
                    int64_t size) {
  SmallVector<Value> parts;
  auto addZeros = [&](int64_t count) {
    if (count)
      parts.push_back(
          constant(builder, resized(value.getType(), axis, count), 0));
  };
  addZeros(offset);
  parts.push_back(value);
  addZeros(size - offset - shapeOf(value.getType())[axis]);
  return ConcatOp::create(builder, resized(value.getType(), axis, size), parts,
                          axis);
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

  auto multiply = [&](Value matrix, Value other, Type type) {
    return Expr(builder, ContractOp::create(builder, type, product.getSpec(),
                                            side ? other : matrix,
                                            side ? matrix : other));
  };
  Value other = product->getOperand(1 - side);
  auto part = dyn_cast<SliceOp>(op);
  if (!part)
    return multiply(weight, other, product.getType());

  std::array<StringRef, 3> terms = product.getTerms();
  char letter = terms[side][part.getAxis()];
  int64_t size = shapeOf(part.getInput().getType())[part.getAxis()];
  int64_t offset = part.getOffsetAttr().getInt();
  if (size_t axis = terms[1 - side].find(letter); axis != StringRef::npos)
    other = padded(builder, other, static_cast<int64_t>(axis), offset, size);
  if (!terms[2].contains(letter))
    return multiply(part.getInput(), other, product.getType());
  auto axis = static_cast<int64_t>(terms[2].find(letter));
  return slice(
      multiply(part.getInput(), other, resized(product.getType(), axis, size)),
      axis, offset, shapeOf(product.getType())[axis]);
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
