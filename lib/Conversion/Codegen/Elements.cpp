// Finds, computes and combines elements, for both targets.

#include "Elements.h"

#include "espalier/Dialect/Tree/Functions/Polynomials.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::codegen {

Ptr View::at(ArrayRef<Expr> indices) const {
  Ptr place = base;
  for (auto [index, stride] : llvm::zip(indices, strides))
    place = place + index * stride;
  return place;
}

/// The part at leading indices of a tensor that has a parameter's shape.
static View partOf(FrameAccess &code, View whole, ArrayRef<int64_t> shape,
                   ValueRange indices, int parameter, Scalars scalar) {
  for (auto [index, size] : llvm::zip(indices, shape)) {
    Expr limit = ShapedType::isDynamic(size) ? code.tableRows(parameter)
                                             : code.integer(size);
    whole.base = whole.at(inBounds(scalar(index), limit));
    whole.strides.erase(whole.strides.begin());
  }
  return whole;
}

View viewOf(FrameAccess &code, tree::ParamOp op, Scalars scalar) {
  int number = code.layout.parameterOf(op.getParameterAttr());
  ArrayRef<int64_t> shape = tree::shapeOf(
      tree::lookup<tree::ParameterOp>(op, op.getParameterAttr()).getType());
  return partOf(code, {code.parameter(number, op.getHeld()), rowMajor(shape)},
                shape, op.getIndices(), number, scalar);
}

View targetOf(FrameAccess &code, batch::AddOp op, Scalars scalar,
              function_ref<Ptr(int, Expr, int64_t)> tableRow) {
  Value buffer = op.getBuffer();
  ArrayRef<int64_t> shape = tree::shapeOf(op.getBuffer().getType().getValue());
  ValueRange indices = op.getIndices();
  auto gradient = buffer.getDefiningOp<batch::GradientOp>();
  if (!gradient) {
    const BufferLayout &layout = code.layout.layoutOf(buffer);
    return partOf(code,
                  {code.rowOf(buffer, scalar(op.getRow())), layout.strides},
                  shape, indices, layout.table, scalar);
  }
  int number = code.layout.parameterOf(gradient.getParameterAttr());
  bool table = batch::isTable(buffer);
  shape = shape.drop_front(table);
  Ptr base =
      table ? tableRow(number, scalar(indices.front()), llvm::product_of(shape))
            : code.gradient(number);
  return partOf(code, {base, rowMajor(shape)}, shape, indices.drop_front(table),
                number, scalar);
}

Expr argMax(Code &code, Expr begin, Expr end, Expr top,
            function_ref<Expr(Expr)> element) {
  return code.fold(begin, end, like(begin, 1), {like(begin, 0), top},
                   [&](Expr i, const Exprs &soFar) {
                     Expr x = element(i), best = soFar[1];
                     Expr better = (x > best) | ((x != x) & (best == best));
                     return Exprs{select(better, i, soFar[0]),
                                  select(better, x, best)};
                   })[0];
}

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
    return getElementTypeOrSelf(a.type()).isInteger(1) ? a | b : a + b;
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
