// Builders of the tree dialect's tensor ops.

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;

namespace espalier::tree {

SmallVector<int64_t> otherAxes(size_t rank, ArrayRef<int64_t> axes) {
  return llvm::filter_to_vector(
      llvm::seq(static_cast<int64_t>(rank)),
      [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
}

Type resized(Type type, int64_t axis, int64_t size) {
  SmallVector<int64_t> shape(shapeOf(type));
  shape[axis] = size;
  return typeWithShape(getElementTypeOrSelf(type), shape);
}

double startOf(Combiner combiner) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (combiner == Combiner::Sum || combiner == Combiner::Prod)
    return combiner == Combiner::Sum ? 0 : 1;
  return combiner == Combiner::Min ? infinity : -infinity;
}

int64_t integerStartOf(Combiner combiner) {
  if (combiner == Combiner::Sum || combiner == Combiner::Prod)
    return combiner == Combiner::Sum ? 0 : 1;
  return combiner == Combiner::Min ? INT64_MAX : INT64_MIN;
}

Expr broadcast(Expr input, Type to, ArrayRef<int64_t> axes) {
  Emitter &builder = input.builder();
  return {builder, builder.createOrFold<BroadcastOp>(to, input, axes)};
}

Expr slice(Expr input, int64_t axis, int64_t offset, int64_t size) {
  Emitter &builder = input.builder();
  return {builder, builder.createOrFold<SliceOp>(
                       resized(input.type(), axis, size), input, axis, offset)};
}

Expr collapse(Combiner combiner, Expr input, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return input;
  ArrayRef<int64_t> shape = shapeOf(input.type());
  auto kept = llvm::map_to_vector(otherAxes(shape.size(), axes),
                                  [&](int64_t axis) { return shape[axis]; });
  Emitter &builder = input.builder();
  Type type = typeWithShape(getElementTypeOrSelf(input.type()), kept);
  return {builder, CollapseOp::create(builder, type, combiner, input, axes)};
}

} // namespace espalier::tree
