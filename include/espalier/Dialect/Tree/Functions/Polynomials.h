// Transcendental functions as polynomials, on scalars and vectors.

#ifndef ESPALIER_DIALECT_TREE_FUNCTIONS_POLYNOMIALS_H
#define ESPALIER_DIALECT_TREE_FUNCTIONS_POLYNOMIALS_H

#include "espalier/Dialect/Expr.h"

namespace espalier::polynomials {

Expr exp(Expr x);
Expr expm1(Expr x);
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

} // namespace espalier::polynomials

#endif
