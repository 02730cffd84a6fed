// The functions that the CPU takes from the C library.

#include "DeviceMath.h"

#include "Codegen/VectorMath.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace espalier::simt {

using codegen::multiplyAdd;
using codegen::polynomial;

static Expr magnitude(Expr x) { return x.apply<math::AbsFOp>(); }
static Expr nearestInteger(Expr x) { return x.apply<math::RoundEvenOp>(); }
static double alternating(int k) { return k % 2 ? -1 : 1; }

Expr logarithm(Expr x) {
  constexpr int shift = 64;
  Expr tiny = x < (x.type().isF32() ? std::numeric_limits<float>::min()
                                    : std::numeric_limits<double>::min());
  return codegen::log(select(tiny, x * std::ldexp(1.0, shift), x)) -
         zeroUnless(tiny, like(x, shift * std::numbers::ln2));
}

/// x - n * pi / 2, with pi in three parts so that little is lost.
static Expr lessQuarters(Expr x, Expr n) {
  std::array<double, 3> parts = {std::numbers::pi / 2, 6.123233995736766e-17,
                                 -1.4973849048591698e-33};
  if (x.type().isF32()) {
    double rest = parts[0];
    for (double &part : parts)
      rest -= part = static_cast<float>(rest);
  }
  for (double part : parts)
    x = n.apply<math::FmaOp>(like(x, -part), x);
  return x;
}

Expr sine(Expr x, int quarters) {
  constexpr double perQuarter = 2 / std::numbers::pi;
  // Whole turns go first, as a large x has too few digits to tell its quarter.
  x = lessQuarters(x, nearestInteger(x * (perQuarter / 4)) * 4);
  Expr n = nearestInteger(x * perQuarter);
  Expr r = lessQuarters(x, n);
  r = zeroUnless((magnitude(r) > 1) ^ 1, r);

  int terms = x.type().isF32() ? 6 : 10;
  Expr odd = r * polynomial(r * r, terms, [](int k) {
               return alternating(k) / std::tgamma(2 * k + 2);
             });
  Expr even = polynomial(r * r, terms, [](int k) {
    return alternating(k) / std::tgamma(2 * k + 1);
  });
  n = n + quarters;
  Expr quarter = n - nearestInteger(n / 4) * 4; // From -2 to 2.
  Expr value = select(magnitude(quarter) == 1, even, odd);
  return select((quarter == 0) | (quarter == 1), value, -value);
}

/// A function's Chebyshev interpolant at t, which is between -1 and 1.
static Expr interpolate(Expr t, int terms,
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
  bool single = x.type().isF32();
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
  Expr tail = 1 - scaled * codegen::exp(-(a * a));
  return select(a < 1, series, select(x < 0, -tail, tail));
}

Expr power(Expr base, Expr exponent) {
  Expr size = magnitude(base);
  Expr value =
      select(size == 1, size, codegen::exp(exponent * logarithm(size)));
  Expr whole = nearestInteger(exponent) == exponent;
  Expr odd = whole & (nearestInteger(exponent / 2) != exponent / 2);
  Expr negative = (base < 0) | (1 / base < 0);
  value = select(negative & odd, -value, value);
  Expr undefined = (base < 0) & (whole ^ 1) &
                   (size < std::numeric_limits<double>::infinity());
  value = select(undefined, like(base, std::nan("")), value);
  // The commonest powers are exact.
  value = select(exponent == 2, base * base, value);
  return select(exponent == 0, like(base, 1),
                select(exponent == 1, base, value));
}

} // namespace espalier::simt
