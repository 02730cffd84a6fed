// Element-wise ops on scalars and vectors.

#include "Elements.h"

#include "espalier/Dialect/Tree/Functions/Polynomials.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::codegen {

Expr elementwise(FrameAccess &code, Operation *op, ArrayRef<Expr> operands) {
  Expr last = operands.back();
  if (const tree::ElementFunction *function = tree::functionOf(op);
      function && function->code)
    return function->code(code, operands.front(), last);
  if (isa<arith::SelectOp>(op))
    return select(operands[0], operands[1], last);
  Type type = lanesOf(getElementTypeOrSelf(op->getResult(0)), laneCount(last));
  return code.wrap(code.create(op->getLoc(), op->getName().getIdentifier(),
                               valuesOf(operands), type, op->getAttrs())
                       ->getResult(0));
}

/// `value`, or a NaN where `x` is one. With all bits set a number is a NaN, so
/// a vector needs no blend.
static Expr orNaNOf(Expr x, Expr value) {
  if (!isa<FloatType>(getElementTypeOrSelf(x.type())))
    return value;
  if (laneCount(x) == 1)
    return select(x != x, x, value);
  Expr bits = bitsOf(value);
  return (bits | (x != x).convert<arith::ExtSIOp>(bits.type()))
      .convert<arith::BitcastOp>(x.type());
}

Expr combine(FrameAccess &code, tree::Combiner combiner, Expr a, Expr b) {
  using tree::Combiner;
  switch (combiner) {
  case Combiner::Sum:
    return a.type().isInteger(1) ? a | b : a + b;
  case Combiner::Prod:
    return a * b;
  case Combiner::Max:
    return orNaNOf(b, select(b > a, b, a));
  case Combiner::Min:
    return orNaNOf(b, select(b < a, b, a));
  case Combiner::LogSumExp: {
    auto [top, rest] = logSumExpParts(code, a, b);
    return top + rest;
  }
  }
  llvm_unreachable("unknown combiner");
}

std::pair<Expr, Expr> logSumExpParts(FrameAccess &code, Expr a, Expr b) {
  Expr top = combine(code, tree::Combiner::Max, a, b);
  // Equal infinities have no difference.
  Expr gap = zeroUnless(a != b, -magnitude(a - b));
  Expr ratio = code.approximate(polynomials::exp, "exp", gap);
  return {top, code.approximate(polynomials::log1p, "log1p", ratio)};
}

Expr combineLanes(FrameAccess &code, tree::Combiner combiner, Expr vector) {
  for (int64_t n = laneCount(vector); n > 2 && n % 2 == 0; n /= 2) {
    auto half = [&](int64_t begin) {
      return vector.apply<vector::ShuffleOp>(
          vector, llvm::to_vector(llvm::seq(begin, begin + n / 2)));
    };
    vector = combine(code, combiner, half(0), half(n / 2));
  }
  Expr result = lane(vector, 0);
  for (int64_t i = 1; i < laneCount(vector); ++i)
    result = combine(code, combiner, result, lane(vector, i));
  return result;
}

} // namespace espalier::codegen
