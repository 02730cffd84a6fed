// Transcendental functions as polynomials, on scalars and vectors.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_POLYNOMIALS_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_POLYNOMIALS_H

#include "Code.h"

namespace espalier::codegen {

/// A real's bits, as an integer.
Expr bitsOf(Expr x);

Expr exp(Expr x);
/// It takes no denormal.
Expr log(Expr x);
Expr log1p(Expr x);
Expr sigmoid(Expr x);
Expr tanh(Expr x);
Expr errorFunction(Expr x);

/// For x between -1 and 1.
std::pair<Expr, Expr> sineAndCosine(Expr x);
/// sin(x + quarters * pi / 2), for x up to `sineLimit` in magnitude.
Expr sine(Expr x, int quarters);
double sineLimit(Expr x);

} // namespace espalier::codegen

#endif
