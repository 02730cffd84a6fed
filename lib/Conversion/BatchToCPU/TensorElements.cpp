// The elements of lazy tensors, and of those in memory.

#include "Codegen/Dropout.h"
#include "Codegen/Elements.h"
#include "Codegen/Structure.h"
#include "Fusion.h"
#include "Tensors.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

SmallVector<Point> spread(const Point &point, ArrayRef<int64_t> shape,
                          ArrayRef<int> axes) {
  SmallVector<Point> points = {point};
  for (int axis : axes) {
    SmallVector<Point> finer;
    for (const Point &coarse : points)
      for (int64_t i = 0; i < shape[axis]; ++i)
        finer.emplace_back(coarse).indices[axis].offset += i;
    points = std::move(finer);
  }
  return points;
}

Point Point::pick(ArrayRef<int64_t> axes) const {
  Point picked;
  for (int64_t from : axes) {
    if (from >= 0 && from == axis) {
      picked.axis = static_cast<int>(picked.indices.size());
      picked.lanes = lanes;
    }
    picked.indices.push_back(from < 0 ? Index() : indices[from]);
  }
  return picked;
}

Expr Tensors::scalar(Value value) {
  if (auto op = value.getDefiningOp<arith::ConstantOp>())
    return code.wrap(code.clone(*op)->getResult(0));
  return scalars.at(value);
}

/// Also puts a constant's elements in the module, when first needed.
std::optional<View> Tensors::viewOf(Value value) {
  if (auto known = views.find(value); known != views.end())
    return known->second;
  DenseElementsAttr elements;
  if (!matchPattern(value, m_Constant(&elements)) || elements.isSplat())
    return std::nullopt;
  ModuleOp module = code.module();
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  int64_t count = elements.getNumElements();
  Type element = elements.getElementType();
  auto global = LLVM::GlobalOp::create(
      builder, value.getLoc(), LLVM::LLVMArrayType::get(element, count),
      /*isConstant=*/true, LLVM::Linkage::Internal,
      "constant_" + std::to_string(module.getBody()->getOperations().size()),
      elements.reshape(RankedTensorType::get(count, element)));
  Expr start = code.atEntry(
      [&] { return code.wrap(LLVM::AddressOfOp::create(code, global)); });
  return views[value] = {{start, element}, rowMajor(shapeOf(value.getType()))};
}

Expr Tensors::position(Index index) {
  return index.counter ? index.counter + index.offset
                       : code.integer(index.offset);
}

Ptr Tensors::address(const View &view, const Point &point) {
  Expr moving = code.integer(0);
  int64_t fixed = 0;
  for (auto [index, stride] : llvm::zip_equal(point.indices, view.strides)) {
    if (index.counter)
      moving = moving + index.counter * stride;
    fixed += index.offset * stride;
  }
  return view.base + moving + fixed;
}

Expr Tensors::load(const View &view, const Point &point) {
  Ptr first = address(view, point);
  if (point.lanes == 1 || view.strides[point.axis] == 1)
    return first.load(point.lanes);
  return fromLanes(llvm::map_to_vector(llvm::seq(point.lanes), [&](int64_t i) {
    return (first + i * view.strides[point.axis]).load();
  }));
}

void Tensors::store(const View &view, const Point &point, Expr value) {
  Ptr first = address(view, point);
  if (point.lanes == 1 || view.strides[point.axis] == 1)
    return first.store(value);
  for (int64_t i = 0; i < point.lanes; ++i)
    (first + i * view.strides[point.axis]).store(lane(value, i));
}

/// Each lane's index on an axis, as i32.
Expr Tensors::laneIndices(const Point &point, int axis) {
  Expr first = splat(
      position(point.indices[axis]).convert<arith::TruncIOp>(code.getI32Type()),
      point.lanes);
  return axis == point.axis
             ? first + laneNumbers(code, code.getI32Type(), point.lanes)
             : first;
}

Expr Tensors::computeMask(tree::DropoutMaskOp op, const Point &point) {
  Expr element = constant(code, lanesOf(code.getI32Type(), point.lanes), 0);
  for (auto [axis, stride] : llvm::enumerate(rowMajor(shapeOf(op.getType()))))
    element = element + laneIndices(point, static_cast<int>(axis)) * stride;
  return dropoutMask(
      code, op,
      llvm::map_to_vector(op->getOperands(),
                          [&](Value operand) { return scalar(operand); }),
      element);
}

/// The elements that an op with index maps takes from its operands.
Expr Tensors::mapped(tree::Indexing op, const Point &point) {
  for (auto [operand, map] : llvm::zip(op->getOperands(), op.getIndexMaps())) {
    Point inner = point.pick(map.axes);
    // No loop crosses from one operand of a concatenation to the next, so the
    // loop's first index tells which operand it reads.
    bool within = true;
    for (auto [index, axis, offset, size] :
         llvm::zip_equal(inner.indices, map.axes, map.offsets,
                         shapeOf(operand.getType()))) {
      index.offset += offset;
      within &= index.offset < size;
      if (axis < 0 && map.index)
        index.counter = inBounds(scalar(map.index), code.integer(size));
    }
    if (within)
      return splat(element(operand, inner), point.lanes / inner.lanes);
  }
  llvm_unreachable("the operands cover the result");
}

/// An operand's elements at some of a point's axes, in every lane.
Expr Tensors::elementAt(Value operand, const Point &point,
                        ArrayRef<int64_t> axes) {
  Point picked = point.pick(axes);
  return splat(element(operand, picked), point.lanes / picked.lanes);
}

/// One step of a collapse or a contraction; `soFar` is null for the first.
Expr Tensors::addMember(Operation *op, const Nest &nest, const Point &point,
                        Expr soFar) {
  Expr first = elementAt(op->getOperand(0), point, nest.places[0]);
  if (nest.places.size() == 1)
    return soFar ? combine(code, nest.combiner, soFar, first) : first;
  Expr second = elementAt(op->getOperand(1), point, nest.places[1]);
  multiplyAdds += repeats * point.lanes;
  return soFar ? multiplyAdd(first, second, soFar) : first * second;
}

Expr Tensors::compute(Operation *op, const Point &point) {
  size_t rank = point.indices.size();
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](tree::PlaceOp place) {
        int64_t axis = place.getAxisAttr().getInt();
        Expr size = code.integer(shapeOf(place.getType())[axis]);
        Expr hot = inBounds(scalar(place.getIndex()), size)
                       .convert<arith::TruncIOp>(code.getI32Type());
        return zeroUnless(laneIndices(point, static_cast<int>(axis)) ==
                              splat(hot, point.lanes),
                          mapped(place, point));
      })
      .Case([&](tree::Indexing moves) { return mapped(moves, point); })
      .Case([&](tree::Reduction reduction) {
        Nest nest = reduction.getNest();
        Point first = point;
        first.indices.resize(nest.shape.size());
        auto summed = llvm::seq(static_cast<int>(rank),
                                static_cast<int>(nest.shape.size()));
        Expr total;
        for (const Point &member :
             spread(first, nest.shape, llvm::to_vector(summed)))
          total = addMember(op, nest, member, total);
        return total;
      })
      .Case([&](tree::DropoutMaskOp mask) { return computeMask(mask, point); })
      .Default([&](Operation *) {
        // A select may have one condition for the whole tensor.
        return elementwise(
            code, op,
            llvm::map_to_vector(op->getOperands(), [&](Value operand) {
              return element(operand, point);
            }));
      });
}

Expr Tensors::element(Value value, const Point &point) {
  if (!isa<ShapedType>(value.getType()))
    return scalar(value);
  SmallVector<intptr_t> key = {
      reinterpret_cast<intptr_t>(value.getAsOpaquePointer()), point.axis,
      point.lanes};
  for (Index index : point.indices)
    key.append(
        {reinterpret_cast<intptr_t>(Value(index.counter).getAsOpaquePointer()),
         index.offset});
  if (auto known = computed.find(key); known != computed.end())
    return known->second;

  Location outer = code.getLoc();
  code.setLoc(value.getLoc());
  Expr result;
  if (std::optional<View> view = viewOf(value)) {
    result = load(*view, point);
  } else if (SplatElementsAttr all; matchPattern(value, m_Constant(&all))) {
    result = splat(code.wrap(arith::ConstantOp::create(
                       code, all.getSplatValue<TypedAttr>())),
                   point.lanes);
  } else {
    result = compute(value.getDefiningOp(), point);
  }
  code.setLoc(outer);
  return computed[key] = result;
}

//===----------------------------------------------------------------------===//
// Seams
//===----------------------------------------------------------------------===//

Tensors::Seams Tensors::seamsOf(Value value) {
  auto known = seams.find(value);
  if (known == seams.end() || views.contains(value))
    return Seams(shapeOf(value.getType()).size());
  return known->second;
}

Tensors::Seams Tensors::findSeams(Operation *op) {
  ArrayRef<int64_t> shape = shapeOf(op->getResult(0).getType());
  Seams found(shape.size());
  auto inherit = [&](Value operand, const tree::IndexMap &map) {
    for (auto [cuts, axis, offset] :
         llvm::zip(seamsOf(operand), map.axes, map.offsets)) {
      // An operand that begins within the result has a seam there.
      std::set<int64_t> all = cuts;
      all.insert(0);
      for (int64_t cut : all)
        if (axis >= 0 && axis < std::ssize(shape) && cut - offset > 0 &&
            cut - offset < shape[axis])
          found[axis].insert(cut - offset);
    }
  };
  if (auto indexing = dyn_cast<tree::Indexing>(op)) {
    for (auto [operand, map] :
         llvm::zip(op->getOperands(), indexing.getIndexMaps())) {
      // With an index that is known only at run time, code cannot be written
      // for each side of a seam.
      if (map.index || !onlyMovesElements(op))
        makeSeamless(operand);
      inherit(operand, map);
    }
  } else if (auto reduction = dyn_cast<tree::Reduction>(op)) {
    Nest nest = reduction.getNest();
    for (auto [operand, places] : llvm::zip(op->getOperands(), nest.places))
      inherit(operand, tree::IndexMap::along(places));
  } else {
    for (Value operand : op->getOperands())
      inherit(operand,
              tree::IndexMap::along(tree::otherAxes(shape.size(), {})));
  }
  return found;
}

void Tensors::makeSeamless(Value value) {
  if (llvm::any_of(seamsOf(value), [](auto &cuts) { return !cuts.empty(); }))
    keep(value);
}

void Tensors::defineLazy(Operation *op) {
  for (Value operand : op->getOperands()) {
    size_t pieces = 1;
    for (const std::set<int64_t> &cuts : seamsOf(operand))
      pieces *= cuts.size() + 1;
    if (pieces > costs::mostPieces && tree::isReal(operand.getType()))
      keep(operand);
  }
  Value result = op->getResult(0);
  Seams found = findSeams(op);
  if (isa<ShapedType>(result.getType())) {
    seams[result] = std::move(found);
  } else {
    computed.clear();
    define(result, compute(op, Point()));
  }
}

} // namespace espalier::cpu
