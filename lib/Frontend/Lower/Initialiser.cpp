// Splits a parameter's initial value into a constant and scaled random terms.

#include "Declarations.h"

#include <cmath>

namespace espalier::frontend {

class Initialiser {
public:
  Initialiser(Declarations &declarations, const Parameter &parameter)
      : declarations(declarations), builder(declarations.builder),
        parameter(parameter) {}

  std::pair<mlir::DenseElementsAttr, mlir::ArrayAttr> describe() {
    mlir::Block scratch;
    return builder.within(scratch, [&] {
      Sum sum = evaluate(*parameter.syntax->initial);
      llvm::SmallVector<mlir::Attribute> noise;
      for (const Noise &term : sum.noise)
        noise.push_back(tree::NoiseAttr::get(
            builder.ops.getContext(), term.distribution,
            builder.ops.getF64FloatAttr(term.a),
            builder.ops.getF64FloatAttr(term.b), repeating(term.scale)));
      bool zero = sum.constant.isSplat() && sum.constant.element(0) == 0;
      mlir::DenseElementsAttr initial = repeating(sum.constant);
      return std::pair(zero ? nullptr : initial,
                       noise.empty() ? nullptr
                                     : builder.ops.getArrayAttr(noise));
    });
  }

private:
  struct Noise {
    tree::Distribution distribution;
    double a = 0, b = 0;
    Value scale = Value::ofReal(1);
  };
  struct Sum {
    Value constant = Value::ofReal(0);
    std::vector<Noise> noise;
  };

  bool isDraw(const ExprSyntax &expr) const {
    return expr.kind == ExprSyntax::Call &&
           tree::symbolizeDistribution(expr.text) &&
           !declarations.modelFunctions.contains(expr.text);
  }

  Sum evaluate(const ExprSyntax &expr) {
    auto placed = builder.placeAt(expr.at);
    auto deeper = builder.deepen();
    if (isDraw(expr))
      return {Value::ofReal(0), {draw(expr)}};
    if (expr.kind == ExprSyntax::Negate)
      return scaled(evaluate(expr[0]), Binary::Multiply, Value::ofInteger(-1));
    if (expr.kind == ExprSyntax::Binary &&
        llvm::is_contained({"+", "-", "*", "/"}, expr.text)) {
      Sum lhs = evaluate(expr[0]);
      return combine(expr.text, std::move(lhs), evaluate(expr[1]));
    }
    Value value = declarations.evaluate(expr);
    expectNumber(value, expr.at, "an initial value");
    return {value};
  }

  Sum scaled(Sum sum, Binary op, const Value &factor) {
    sum.constant = builder.binary(op, sum.constant, factor);
    for (Noise &term : sum.noise)
      term.scale = builder.binary(op, term.scale, factor);
    return sum;
  }

  Sum combine(StringRef symbol, Sum lhs, Sum rhs) {
    if (symbol == "+" || symbol == "-") {
      if (symbol == "-")
        rhs = scaled(rhs, Binary::Multiply, Value::ofInteger(-1));
      lhs.constant = builder.binary(Binary::Add, lhs.constant, rhs.constant);
      llvm::append_range(lhs.noise, rhs.noise);
      return lhs;
    }
    if (symbol == "*" && lhs.noise.empty())
      std::swap(lhs, rhs);
    if (!rhs.noise.empty())
      throw Error(builder.here, "a random initial value can only be scaled by "
                                "a constant, or added to");
    return scaled(lhs, symbol == "*" ? Binary::Multiply : Binary::Divide,
                  rhs.constant);
  }

  Noise draw(const ExprSyntax &call) {
    Noise noise{*tree::symbolizeDistribution(call.text)};
    std::vector<StringRef> names;
    if (noise.distribution == tree::Distribution::Normal)
      names = {"std"};
    if (noise.distribution == tree::Distribution::Uniform)
      names = {"low", "high"};
    double *slots[] = {&noise.a, &noise.b};
    for (auto [argument, slot] : llvm::zip(
             declarations.evaluator.evaluateArguments(call, names), slots)) {
      Value number = builder.convert(argument.value, {}, argument.at,
                                     text("an argument of ", call.text));
      if (!number.isConstant() || !std::isfinite(number.element(0)))
        throw Error(argument.at, call.text, " needs a finite constant");
      *slot = number.element(0);
    }
    if (names.size() == 1 && noise.a < 0)
      throw Error(call.at, "normal's standard deviation cannot be negative");
    if (names.size() == 2 && noise.a > noise.b)
      throw Error(call.at, "uniform's low is above its high; swap them");
    return noise;
  }

  /// The fewest elements that give the parameter's, when they are repeated.
  mlir::DenseElementsAttr repeating(const Value &number) {
    Position at = parameter.syntax->initial->at;
    Value value = builder.toReal(number);
    Shape whole = parameter.type.shape;
    if (parameter.type.kind == Type::Table)
      whole.insert(whole.begin(), 1);
    if (Builder::commonShape(value.shape(), whole) != whole)
      throw Error(at, "this initial value is ", value.type,
                  ", which does not broadcast to ", parameter.type);
    Shape own = ArrayRef(value.shape())
                    .drop_while([](int64_t size) { return size == 1; })
                    .vec();
    if (value.isConstant())
      value = builder.broadcastTo(builder.reshape(value, own),
                                  ArrayRef(whole).take_back(own.size()).vec());
    if (!value.isConstant())
      throw Error(at, "an initial value whose elements differ has at most ",
                  limits::constantElements, " of them; load it as weights");
    builder.spendElements(std::ssize(*value.elements));
    return mlir::DenseElementsAttr::get(
        mlir::RankedTensorType::get({std::ssize(*value.elements)},
                                    builder.ops.getF64Type()),
        ArrayRef(*value.elements));
  }

  Declarations &declarations;
  Builder &builder;
  const Parameter &parameter;
};

std::pair<mlir::DenseElementsAttr, mlir::ArrayAttr>
Declarations::initialValueOf(const Parameter &parameter) {
  return Initialiser(*this, parameter).describe();
}

} // namespace espalier::frontend
