// Transcendental functions as polynomials, on scalars and vectors.

#include "espalier/Dialect/Tree/Functions/Polynomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace espalier::polynomials {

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

bool isSingle(Expr x) { return getElementTypeOrSelf(x.type()).isF32(); }
static double alternating(int k) { return k % 2 ? -1 : 1; }

static Format formatOf(Expr x) {
  return isSingle(x) ? Format{23, 127, 7, 5} : Format{52, 1023, 13, 11};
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

/// The integer nearest to `factor` times x, as a real and as an integer.
static std::pair<Expr, Expr> rounded(Expr x, double factor) {
  Format format = formatOf(x);
  // Adding this rounds to an integer, and leaves it in the low bits.
  Expr magic = like(x, std::ldexp(1.5, static_cast<int>(format.fractionBits)));
  Expr shifted = multiplyAdd(x, like(x, factor), magic);
  Expr real = shifted - magic;
  return {real, bitsOf(shifted) - bitsOf(magic)};
}

static ReducedExp reduceExp(Expr x) {
  auto [n, exponent] = rounded(x, 1 / ln2);
  Expr r =
      multiplyAdd(n, like(x, -ln2Low), multiplyAdd(n, like(x, -ln2High), x));
  Expr tail = polynomial(r, formatOf(x).expDegree - 1,
                         [](int k) { return 1 / std::tgamma(k + 3); });
  return {exponent, multiplyAdd(tail, r * r, r)};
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

Expr expUpToZero(Expr x) {
  // At this limit, all the bits of the scale are zero.
  double limit = -static_cast<double>(formatOf(x).bias) * ln2;
  auto [n, expm1] = reduceExp(select(x < limit, like(x, limit), x));
  Expr scale = powerOfTwo(n, x);
  return multiplyAdd(expm1, scale, scale);
}

Expr expm1(Expr x) {
  auto bias = static_cast<double>(formatOf(x).bias);
  auto [n, fraction] = reduceExp(clamp(x, -42, (bias + 1.25) * ln2));
  // Half of the result has a scale that is finite wherever the result is.
  Expr scale = powerOfTwo(n - 1, x);
  Expr half = multiplyAdd(fraction, scale, scale - 0.5);
  return select(magnitude(x) < 0x1p-60, x, half + half);
}

Expr sigmoid(Expr x) {
  auto bias = static_cast<double>(formatOf(x).bias);
  auto [n, expm1] = reduceExp(clamp(-x, -bias / 2 * ln2, (bias + 1.25) * ln2));
  return 1 / multiplyAdd(expm1 + 1, powerOfTwo(n, x), like(x, 1));
}

/// By way of e^2x - 1, which stays accurate near zero.
Expr tanh(Expr x) {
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
Expr log1p(Expr x) {
  Expr u = x + 1;
  return select((u == 1) | (x == infinity), x, log(u) * (x / (u - 1)));
}

Expr interpolate(Expr t, int terms,
                 function_ref<long double(long double)> function) {
  auto coefficient = [&](int k) {
    long double sum = 0;
    for (int j = 0; j < terms; ++j) {
      long double angle = std::numbers::pi_v<long double> * (j + 0.5L) / terms;
      sum += function(std::cos(angle)) * std::cos(k * angle);
    }
    return static_cast<double>(sum / terms * (k ? 2 : 1));
  };
  // Clenshaw's recurrence.
  Expr twice = t + t, next = like(t, 0), afterNext = next;
  for (int k = terms - 1; k > 0; --k)
    afterNext = std::exchange(
        next, multiplyAdd(twice, next, coefficient(k) - afterNext));
  return multiplyAdd(t, next, coefficient(0) - afterNext);
}

Expr errorFunction(Expr x) {
  bool single = isSingle(x);
  Expr series = x * polynomial(x * x, single ? 11 : 19, [](int k) {
                  return 2 * std::numbers::inv_sqrtpi * alternating(k) /
                         (std::tgamma(k + 1) * (2 * k + 1));
                });
  // From 6 on it is 1. Between 1 and 6, erfc(a) e^(a^2) is nearly linear in
  // t = 2.2 - 9.6 / (a + 2), which runs from -1 to 1.
  Expr a = select(magnitude(x) > 6, like(x, 6), magnitude(x));
  Expr scaled =
      interpolate(2.2 - 9.6 / (a + 2), single ? 8 : 18, [](long double t) {
        long double at = 9.6L / (2.2L - t) - 2;
        return std::erfc(at) * std::exp(at * at);
      });
  Expr tail = 1 - scaled * exp(-(a * a));
  return select(a < 1, series, select(x < 0, -tail, tail));
}

std::pair<Expr, Expr> sineAndCosine(Expr x) {
  int terms = isSingle(x) ? 5 : 10;
  auto series = [&](int firstPower) {
    return polynomial(x * x, terms, [&](int k) {
      return alternating(k) / std::tgamma(2 * k + firstPower + 1);
    });
  };
  Expr odd = x * series(1);
  return {odd, series(0)};
}

double sineLimit(Expr x) { return isSingle(x) ? 0x1p11 : 0x1p20; }

Expr sine(Expr x, int quarters) {
  auto [n, whole] = rounded(x, 2 / std::numbers::pi);
  // The bits of pi / 2 go in parts so short that their products with n are
  // exact, and then all that are left.
  APInt bits(128, "C90FDAA22168C234C4C6628B80DC1CD1", 16);
  int digits =
      static_cast<int>(formatOf(x).fractionBits) + 1 - std::ilogb(sineLimit(x));
  int shortParts = isSingle(x) ? 3 : 2;
  for (int part = 0, taken = 0; part <= shortParts; ++part) {
    int count = part < shortParts ? digits : 53;
    taken += count;
    auto value =
        static_cast<double>(bits.extractBitsAsZExtValue(count, 128 - taken));
    x = multiplyAdd(n, like(x, -std::ldexp(value, 1 - taken)), x);
  }
  auto [odd, even] = sineAndCosine(x);
  // A sine and its cosine share the test.
  Expr swaps = (whole & 1) != 0;
  Expr value =
      quarters % 2 ? select(swaps, odd, even) : select(swaps, even, odd);
  Expr sign = ((whole + quarters) & 2) << (isSingle(x) ? 30 : 62);
  return (bitsOf(value) ^ sign).convert<arith::BitcastOp>(x.type());
}

} // namespace espalier::polynomials
