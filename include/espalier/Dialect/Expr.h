// Arithmetic on IR values with C++ operators, so that code which builds a
// formula reads like the formula.

#ifndef ESPALIER_DIALECT_EXPR_H
#define ESPALIER_DIALECT_EXPR_H

#include "mlir/IR/Builders.h"

#include <concepts>

namespace espalier {

using Emitter = mlir::ImplicitLocOpBuilder;

/// A float or a signed integer, or a tensor or vector of them, with the builder
/// that further ops go to.
class Expr {
public:
  Expr() = default;
  Expr(Emitter &builder, mlir::Value value) : emitter(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  explicit operator bool() const { return static_cast<bool>(value); }
  mlir::Type type() const { return value.getType(); }
  Emitter &builder() const { return *emitter; }

  /// The result of `Op` on this value and any further operands.
  template <typename Op, typename... Rest>
  Expr apply(const Rest &...rest) const {
    return {*emitter, emitter->createOrFold<Op>(value, rest...)};
  }
  /// This value converted to `to` by `Op`.
  template <typename Op>
  Expr convert(mlir::Type to) const {
    return {*emitter, emitter->createOrFold<Op>(to, value)};
  }

private:
  Emitter *emitter = nullptr;
  mlir::Value value;
};

using Exprs = llvm::SmallVector<Expr>;

/// A constant with all its elements equal.
Expr realConstant(Emitter &builder, mlir::Type type, double number);
Expr integerConstant(Emitter &builder, mlir::Type type, int64_t number);

template <typename T>
concept Number = std::integral<T> || std::floating_point<T>;

template <Number T>
Expr constant(Emitter &builder, mlir::Type type, T number) {
  if constexpr (std::integral<T>)
    return integerConstant(builder, type, static_cast<int64_t>(number));
  else
    return realConstant(builder, type, number);
}

/// A constant of the same type as `model`.
template <Number T>
Expr like(Expr model, T number) {
  return constant(model.builder(), model.type(), number);
}

// A comparison with a NaN is false, except for `!=`. No operand is a bool,
// since `!x` asks whether x is null, and does not negate its value.
#define ESPALIER_DECLARE_OPERATOR(OP)                                          \
  Expr operator OP(Expr lhs, Expr rhs);                                        \
  Expr operator OP(Expr lhs, std::same_as<bool> auto rhs) = delete;            \
  Expr operator OP(std::same_as<bool> auto lhs, Expr rhs) = delete;            \
  template <Number T>                                                          \
  Expr operator OP(Expr lhs, T rhs) {                                          \
    return lhs OP like(lhs, rhs);                                              \
  }                                                                            \
  template <Number T>                                                          \
  Expr operator OP(T lhs, Expr rhs) {                                          \
    return like(rhs, lhs) OP rhs;                                              \
  }
ESPALIER_DECLARE_OPERATOR(+)
ESPALIER_DECLARE_OPERATOR(-)
ESPALIER_DECLARE_OPERATOR(*)
ESPALIER_DECLARE_OPERATOR(/)
ESPALIER_DECLARE_OPERATOR(==)
ESPALIER_DECLARE_OPERATOR(!=)
ESPALIER_DECLARE_OPERATOR(<)
ESPALIER_DECLARE_OPERATOR(<=)
ESPALIER_DECLARE_OPERATOR(>)
ESPALIER_DECLARE_OPERATOR(>=)
ESPALIER_DECLARE_OPERATOR(&)
ESPALIER_DECLARE_OPERATOR(|)
ESPALIER_DECLARE_OPERATOR(^)
ESPALIER_DECLARE_OPERATOR(<<)
ESPALIER_DECLARE_OPERATOR(>>)
#undef ESPALIER_DECLARE_OPERATOR

Expr operator-(Expr operand);
/// Of a real.
Expr magnitude(Expr x);
Expr squareRoot(Expr x);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);
/// `value` where the condition holds and zero elsewhere, even if it is NaN.
Expr zeroUnless(Expr condition, Expr value);

/// A scalar if `lanes` is 1, else a vector.
mlir::Type lanesOf(mlir::Type element, int64_t lanes);
int64_t laneCount(Expr value);
// These take scalars and vectors, and no tensors.
/// a * b + c, in one step where the processor has one.
Expr multiplyAdd(Expr a, Expr b, Expr c);
/// A real's bits, as an integer.
Expr bitsOf(Expr x);

} // namespace espalier

#endif
