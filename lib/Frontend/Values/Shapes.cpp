// Broadcasting, indexing, joining and reducing tensors.

#include "Builder.h"

#include <cmath>
#include <numeric>

namespace espalier::frontend {

static Shape stridesOf(const Shape &shape) {
  Shape strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i)
    strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

static double combine(tree::Combiner combiner, ArrayRef<double> numbers) {
  auto extreme = [&](double sign) {
    double best = numbers.front();
    for (double x : numbers)
      if (sign * x > sign * best || std::isnan(x))
        best = x;
    return best;
  };
  switch (combiner) {
  case tree::Combiner::Sum:
    return std::accumulate(numbers.begin(), numbers.end(), 0.0);
  case tree::Combiner::Prod:
    return std::accumulate(numbers.begin(), numbers.end(), 1.0,
                           std::multiplies<>());
  case tree::Combiner::Max:
    return extreme(1);
  case tree::Combiner::Min:
    return extreme(-1);
  case tree::Combiner::LogSumExp: {
    double top = extreme(1), total = 0;
    for (double x : numbers)
      total += std::exp(x - top);
    return std::isfinite(top) ? top + std::log(total) : top;
  }
  }
  llvm_unreachable("unknown combiner");
}

Value Builder::gather(const Value &value, const Shape &shape,
                      const tree::IndexMap &map) {
  if (value.isSplat())
    return Value::ofReal(value.element(0), shape);
  Shape strides(shape.size(), 0);
  int64_t start = 0;
  for (auto [axis, offset, stride] :
       llvm::zip_equal(map.axes, map.offsets, stridesOf(value.shape()))) {
    strides[axis] = stride;
    start += offset * stride;
  }
  return tabulate(shape, [&](int64_t place) {
    int64_t source = start;
    for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis])
      source += place % shape[axis] * strides[axis];
    return value.element(source);
  });
}

std::optional<Shape> Builder::commonShape(const Shape &lhs, const Shape &rhs) {
  if (lhs.size() < rhs.size())
    return commonShape(rhs, lhs);
  Shape result = lhs;
  for (auto [size, other] :
       llvm::zip(llvm::reverse(result), llvm::reverse(rhs))) {
    if (size != other && size != 1 && other != 1)
      return std::nullopt;
    size = std::max(size, other);
  }
  return result;
}

void Builder::broadcastTogether(llvm::MutableArrayRef<Value> operands) {
  Shape shape;
  for (const Value &operand : operands) {
    std::optional<Shape> common = commonShape(shape, operand.shape());
    if (!common)
      throw Error(here, "cannot broadcast ", Type::real(shape), " with ",
                  operand.type,
                  "; counted from the last, sizes must be equal or 1");
    shape = *common;
  }
  checkShape(shape);
  bool folds = canFold(operands, shape);
  for (Value &operand : operands) {
    operand = toReal(operand);
    // Keep a constant small in the IR unless the whole result is constant.
    if (!folds && !operand.isSplat())
      operand = Value::ofIR(operand.type, ir(operand));
    operand = broadcastTo(operand, shape);
  }
}

Value Builder::broadcastTo(const Value &value, const Shape &shape) {
  Shape kept, axes;
  auto axis = static_cast<int64_t>(shape.size() - value.rank());
  for (int64_t size : value.shape()) {
    if (size == shape[axis]) {
      kept.push_back(size);
      axes.push_back(axis);
    }
    ++axis;
  }
  return spread(reshape(value, kept), shape, axes);
}

Value Builder::spread(const Value &value, const Shape &shape,
                      const Shape &axes) {
  if (axes.size() == shape.size() && llvm::is_sorted(axes))
    return value;
  if (value.isSplat() || canFold(value, shape))
    return gather(value, shape, tree::IndexMap::along(axes));
  Type type = Type::real(shape);
  return Value::ofIR(type,
                     create<tree::BroadcastOp>(irType(type), ir(value), axes));
}

Value Builder::reshape(const Value &value, const Shape &shape) {
  checkShape(shape);
  Value result = value;
  result.type.shape = shape;
  if (value.ir && value.shape() != shape)
    result.ir = create<tree::ReshapeOp>(irType(result.type), value.ir);
  return result;
}

Value Builder::slice(const Value &value, size_t axis, int64_t start,
                     int64_t size) {
  Type type = value.type;
  type.shape[axis] = size;
  if (type == value.type)
    return value;
  if (value.isConstant())
    return gather(value, type.shape,
                  tree::IndexMap::shifted(value.rank(), axis, start));
  return Value::ofIR(
      type, create<tree::SliceOp>(irType(type), value.ir, axis, start));
}

Value Builder::index(const Value &value, size_t axis, const Value &place) {
  Type type = value.type;
  type.shape.erase(type.shape.begin() + static_cast<ptrdiff_t>(axis));
  if (value.isConstant() && place.integer)
    return reshape(slice(value, axis, *place.integer, 1), type.shape);
  mlir::Value whole = ir(value), at = ir(place);
  // A part of a parameter is read in place, and has a gradient of its own size.
  if (auto read = whole.getDefiningOp<tree::ParamOp>(); read && axis == 0) {
    llvm::SmallVector<mlir::Value> indices(read.getIndices());
    indices.push_back(at);
    return Value::ofIR(type,
                       create<tree::ParamOp>(irType(type), read.getParameter(),
                                             indices, read.getCredit()));
  }
  return Value::ofIR(type,
                     create<tree::IndexOp>(irType(type), whole, axis, at));
}

Value Builder::concat(ArrayRef<Value> values, size_t axis) {
  if (values.size() == 1)
    return values.front();
  Shape shape = values.front().shape();
  for (const Value &value : values.drop_front())
    shape[axis] += value.shape()[axis];
  checkShape(shape);
  if (!canFold(values, shape)) {
    llvm::SmallVector<mlir::Value> inputs;
    for (const Value &value : values)
      inputs.push_back(ir(value));
    Type type = Type::real(shape);
    return Value::ofIR(type,
                       create<tree::ConcatOp>(irType(type), inputs, axis));
  }
  spendElements(elementsOf(shape));
  std::vector<double> elements;
  int64_t rows = elementsOf(ArrayRef(shape).take_front(axis));
  for (int64_t row = 0; row < rows; ++row)
    for (const Value &value : values) {
      int64_t width = elementsOf(value.shape()) / rows;
      for (int64_t i = 0; i < width; ++i)
        elements.push_back(value.element(row * width + i));
    }
  return Value::ofElements(std::move(elements), shape);
}

Value Builder::collapse(tree::Combiner combiner, const Value &value,
                        const Shape &axes) {
  if (axes.empty())
    return value;
  Shape order; // The kept axes, then the dropped ones.
  Type type;
  for (int64_t axis = 0; axis < std::ssize(value.shape()); ++axis)
    if (!llvm::is_contained(axes, axis)) {
      order.push_back(axis);
      type.shape.push_back(value.shape()[axis]);
    }
  if (!canFold(value, value.shape()))
    return Value::ofIR(type, create<tree::CollapseOp>(irType(type), combiner,
                                                      ir(value), axes));

  llvm::append_range(order, axes);
  Shape sizes, places(order.size());
  for (int64_t axis : order) {
    places[axis] = std::ssize(sizes);
    sizes.push_back(value.shape()[axis]);
  }
  Value full =
      tabulate(value.shape(), [&](int64_t i) { return value.element(i); });
  Value rows = gather(full, sizes, tree::IndexMap::along(places));
  int64_t width = elementsOf(sizes) / elementsOf(type.shape);
  return tabulate(type.shape, [&](int64_t row) {
    return combine(combiner,
                   ArrayRef(*rows.elements).slice(row * width, width));
  });
}

Value Builder::argmax(const Value &vector) {
  Type type = Type::classOf(vector.shape().front());
  if (!vector.isConstant())
    return Value::ofIR(type,
                       create<tree::ArgMaxOp>(ops.getI64Type(), vector.ir));
  const std::vector<double> &elements = *vector.elements;
  spendElements(std::ssize(elements));
  return Value::ofInteger(llvm::max_element(elements) - elements.begin(), type);
}

Value Builder::oneHot(const Value &place) {
  Type type = Type::real({place.type.classes});
  checkShape(type.shape);
  if (canFold(place, type.shape))
    return tabulate(type.shape, [&](int64_t i) { return i == place.integer; });
  mlir::Value one = ir(Value::ofReal(1));
  return Value::ofIR(type,
                     create<tree::PlaceOp>(irType(type), one, 0, ir(place)));
}

Value Builder::identity(int64_t size) {
  Shape shape = {size, size};
  if (!canFold({}, shape))
    throw Error(here, Type::real(shape),
                " is too large for a constant, which has at most ",
                limits::constantElements, " elements");
  return tabulate(shape, [&](int64_t i) { return i % (size + 1) == 0; });
}

} // namespace espalier::frontend
