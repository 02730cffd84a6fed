// Element-wise ops on scalars and vectors.

#include "VectorMath.h"
#include "Polynomials.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::codegen {

/// A function by its polynomial, or on the plain path by the C library.
static Expr function(FrameAccess &code, StringRef name, Expr (*fast)(Expr),
                     Expr x) {
  return code.usesPolynomials() ? fast(x) : code.callLibrary(name, x);
}

/// The library takes the arguments that are too large for the polynomial.
static Expr sineOrCosine(FrameAccess &code, StringRef name, Expr x) {
  if (!code.usesPolynomials() || !code.hasCLibrary())
    return code.callLibrary(name, x);
  Expr near = sine(x, name == "cos" ? 1 : 0), far = magnitude(x) > sineLimit(x);
  Expr any = far;
  if (laneCount(x) > 1)
    any = code.wrap(
        vector::ReductionOp::create(code, vector::CombiningKind::OR, far));
  return code
      .branch(any, x.type(),
              [&](bool taken) {
                return Exprs{taken
                                 ? select(far, code.callLibrary(name, x), near)
                                 : near};
              })
      .front();
}

Expr elementwise(FrameAccess &code, Operation *op, ArrayRef<Expr> operands) {
  Expr x = operands.back();
  StringRef name = op->getName().stripDialect();
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](math::ExpOp) { return function(code, name, exp, x); })
      .Case([&](math::LogOp) { return function(code, name, log, x); })
      .Case([&](math::Log1pOp) { return function(code, name, log1p, x); })
      .Case([&](math::TanhOp) { return function(code, name, tanh, x); })
      .Case([&](math::ErfOp) { return function(code, name, errorFunction, x); })
      .Case<math::SinOp, math::CosOp>(
          [&](auto) { return sineOrCosine(code, name, x); })
      .Case([&](math::PowFOp) { return code.callLibrary("pow", operands); })
      .Case([&](arith::RemFOp) { return code.callLibrary("fmod", operands); })
      .Case([&](tree::SigmoidOp) {
        return code.usesPolynomials() ? sigmoid(x)
                                      : 1 / (1 + code.callLibrary("exp", -x));
      })
      .Case([&](tree::SignOp) {
        return select(x > 0, like(x, 1), select(x < 0, like(x, -1), x));
      })
      .Case(
          [&](arith::SelectOp) { return select(operands[0], operands[1], x); })
      .Default([&](Operation *) {
        Type element = getElementTypeOrSelf(op->getResult(0));
        return code.wrap(
            code.create(op->getLoc(), op->getName().getIdentifier(),
                        valuesOf(operands), lanesOf(element, laneCount(x)),
                        op->getAttrs())
                ->getResult(0));
      });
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
  return {top, function(code, "log1p", log1p, function(code, "exp", exp, gap))};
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
