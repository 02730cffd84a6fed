// Element-wise ops on scalars and vectors.

#include "VectorMath.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace espalier::codegen {

namespace {
/// What the polynomials need to know of a floating-point format.
struct Format {
  int64_t fractionBits, bias;
  /// The degree of the series for e^r with |r| <= ln(2) / 2, and the number of
  /// terms of that for atanh, which leave less than an ulp.
  int expDegree, logTerms;
};

/// x = exponent * ln(2) + r, with e^r - 1 already summed.
struct ReducedExp {
  Expr exponent, expm1;
};
} // namespace

static constexpr double infinity = std::numeric_limits<double>::infinity();
static constexpr double ln2 = std::numbers::ln2;
/// The high part of ln(2) has so few bits that its products are exact.
static constexpr double ln2High = 355.0 / 512;
static constexpr double ln2Low = -2.12194440054690582767878541823e-4;

static Format formatOf(Expr x) {
  return getElementTypeOrSelf(x.type()).isF32() ? Format{23, 127, 7, 5}
                                                : Format{52, 1023, 13, 11};
}

static Expr bitsOf(Expr x) {
  Type integer = x.builder().getIntegerType(
      getElementTypeOrSelf(x.type()).getIntOrFloatBitWidth());
  return x.convert<arith::BitcastOp>(lanesOf(integer, laneCount(x)));
}

/// A NaN stays a NaN.
static Expr clamp(Expr x, double low, double high) {
  x = select(x < low, like(x, low), x);
  return select(x > high, like(x, high), x);
}

static Expr horner(Expr x, int terms, function_ref<double(int)> coefficient) {
  Expr sum = like(x, coefficient(terms - 1));
  for (int k = terms - 2; k >= 0; --k)
    sum = multiplyAdd(sum, x, like(x, coefficient(k)));
  return sum;
}

Expr polynomial(Expr x, int terms, function_ref<double(int)> coefficient) {
  constexpr int longestChain = 8;
  if (terms <= longestChain)
    return horner(x, terms, coefficient);
  // The even terms and the odd ones need not wait for each other.
  Expr square = x * x;
  Expr odd =
      horner(square, terms / 2, [&](int k) { return coefficient(2 * k + 1); });
  Expr even = horner(square, (terms + 1) / 2,
                     [&](int k) { return coefficient(2 * k); });
  return multiplyAdd(odd, x, even);
}

static ReducedExp reduceExp(Expr x) {
  Format format = formatOf(x);
  // Adding this rounds to an integer, and leaves it in the low bits.
  Expr magic = like(x, std::ldexp(1.5, static_cast<int>(format.fractionBits)));
  Expr shifted = multiplyAdd(x, like(x, 1 / ln2), magic);
  Expr n = shifted - magic;
  Expr r =
      multiplyAdd(n, like(x, -ln2Low), multiplyAdd(n, like(x, -ln2High), x));
  Expr tail = polynomial(r, format.expDegree - 1,
                         [](int k) { return 1 / std::tgamma(k + 3); });
  return {bitsOf(shifted) - bitsOf(magic), multiplyAdd(tail, r * r, r)};
}

/// 2^n; infinity for n one above the greatest exponent.
static Expr powerOfTwo(Expr n, Expr model) {
  Format format = formatOf(model);
  return ((n + format.bias) << format.fractionBits)
      .convert<arith::BitcastOp>(model.type());
}

Expr exp(Expr x) {
  double limit = static_cast<double>(formatOf(x).bias) * ln2 * 1.5;
  auto [n, expm1] = reduceExp(clamp(x, -limit, limit));
  // Scaling in two steps overflows and underflows as it should.
  Expr half = n >> 1, scale = powerOfTwo(half, x);
  return multiplyAdd(expm1, scale, scale) * powerOfTwo(n - half, x);
}

static Expr sigmoid(Expr x) {
  auto bias = static_cast<double>(formatOf(x).bias);
  auto [n, expm1] = reduceExp(clamp(-x, -bias / 2 * ln2, (bias + 1.25) * ln2));
  return 1 / multiplyAdd(expm1 + 1, powerOfTwo(n, x), like(x, 1));
}

/// By way of e^2x - 1, which stays accurate near zero.
static Expr tanh(Expr x) {
  auto [n, expm1] = reduceExp(clamp(x + x, -42, 42));
  Expr scale = powerOfTwo(n, x);
  Expr e = multiplyAdd(expm1, scale, scale - 1);
  return e / (e + 2);
}

/// x = m 2^e with m near 1, and ln(m) = 2 atanh((m - 1) / (m + 1)).
Expr log(Expr x) {
  Format format = formatOf(x);
  Expr bits = bitsOf(x);
  Expr e = (bits - bitsOf(like(x, std::sqrt(0.5)))) >> format.fractionBits;
  Expr m =
      (bits - (e << format.fractionBits)).convert<arith::BitcastOp>(x.type());
  Expr s = (m - 1) / (m + 1);
  Expr series = s * polynomial(s * s, format.logTerms,
                               [](int k) { return 2.0 / (2 * k + 1); });
  if (format.fractionBits > 32) // AVX2 converts no 64-bit integer.
    e = e.convert<arith::TruncIOp>(
        lanesOf(x.builder().getI32Type(), laneCount(x)));
  Expr result =
      multiplyAdd(e.convert<arith::SIToFPOp>(x.type()), like(x, ln2), series);
  Expr outside = select(x == 0, like(x, -infinity), like(x, std::nan("")));
  return select(x > 0, select(x == infinity, x, result), outside);
}

/// The quotient corrects for the rounding of 1 + x.
static Expr log1p(Expr x) {
  Expr u = x + 1;
  return select((u == 1) | (x == infinity), x, log(u) * (x / (u - 1)));
}

/// A function by its polynomial, or on the plain path by the C library.
static Expr function(FrameAccess &code, StringRef name, Expr (*fast)(Expr),
                     Expr x) {
  return code.usesPolynomials() ? fast(x) : code.callLibrary(name, x);
}

Expr elementwise(FrameAccess &code, Operation *op, ArrayRef<Expr> operands) {
  Expr x = operands.back();
  StringRef name = op->getName().stripDialect();
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](math::ExpOp) { return function(code, name, exp, x); })
      .Case([&](math::LogOp) { return function(code, name, log, x); })
      .Case([&](math::Log1pOp) { return function(code, name, log1p, x); })
      .Case([&](math::TanhOp) { return function(code, name, tanh, x); })
      .Case<math::ErfOp, math::SinOp, math::CosOp>(
          [&](auto) { return code.callLibrary(name, x); })
      .Case([&](math::PowFOp) { return code.callLibrary("pow", operands); })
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

Expr combine(FrameAccess &code, tree::Combiner combiner, Expr a, Expr b) {
  using tree::Combiner;
  switch (combiner) {
  case Combiner::Sum:
    return a.type().isInteger(1) ? a | b : a + b;
  case Combiner::Prod:
    return a * b;
  case Combiner::Max:
    return select((b > a) | (b != b), b, a);
  case Combiner::Min:
    return select((b < a) | (b != b), b, a);
  case Combiner::LogSumExp: {
    Expr top = combine(code, Combiner::Max, a, b);
    // Equal infinities have no difference.
    Expr gap = zeroUnless(a != b, -(a - b).apply<math::AbsFOp>());
    return top +
           function(code, "log1p", log1p, function(code, "exp", exp, gap));
  }
  }
  llvm_unreachable("unknown combiner");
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
