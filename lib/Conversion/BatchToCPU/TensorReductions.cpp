// The loops of collapses and contractions, a register tile at a time.
//
// The order of their arithmetic follows from the op's types alone, so that a
// recomputation rounds as the first computation did.
//
// A node's own products are tiled straight from its tensors. An operand that
// lies the wrong way is transposed once.

#include "Codegen/Elements.h"
#include "Tensors.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

/// Vectors run the way that the largest tensor lies in memory.
static int vectorLoopOf(const Machine &machine, Operation *op,
                        const Nest &nest) {
  ArrayRef<int64_t> largest = shapeOf(op->getResult(0).getType());
  int64_t loop = machine.vectorAxis(largest);
  for (auto [operand, places] : llvm::zip(op->getOperands(), nest.places)) {
    ArrayRef<int64_t> shape = shapeOf(operand.getType());
    if (!shape.empty() &&
        (loop < 0 || llvm::product_of(shape) > llvm::product_of(largest))) {
      largest = shape;
      loop = places[machine.vectorAxis(shape)];
    }
  }
  return static_cast<int>(loop);
}

/// The longest of the result's axes along which an operand stays the same, so
/// that a tile loads it once; or -1.
static int axisWithout(const Nest &nest, ArrayRef<int64_t> places) {
  int best = -1;
  for (int axis : llvm::seq(static_cast<int>(nest.kept)))
    if (!llvm::is_contained(places, axis) &&
        nest.shape[axis] > (best < 0 ? 1 : nest.shape[best]))
      best = axis;
  return best;
}

/// The size of the fewest parts of at most `most`, if they are about equal.
static int64_t evenPart(int64_t size, int64_t most) {
  return llvm::divideCeilSigned(size, llvm::divideCeilSigned(size, most));
}

/// The part of the result that is summed in registers at once.
static SmallVector<int64_t> tileOf(const Machine &machine, const Nest &nest,
                                   int vectorLoop) {
  SmallVector<int64_t> tile(nest.kept, 1);
  if (!machine.fuse || tile.empty())
    return tile;
  // Gives an axis up to so many registers, and returns how many it takes.
  auto span = [&](int axis, int64_t most) {
    int64_t unit = axis == vectorLoop ? machine.lanes : 1;
    int64_t registers =
        evenPart(llvm::divideCeilSigned(nest.shape[axis], unit), most);
    tile[axis] = std::min(registers * unit, nest.shape[axis]);
    return registers;
  };
  int first = axisWithout(nest, nest.places.front());
  int second = axisWithout(nest, nest.places.back());
  if (std::cmp_less(vectorLoop, nest.kept)) {
    // Rows of the tile share the vectors of an operand that has any.
    if (!llvm::is_contained(nest.places.back(), vectorLoop) ||
        (second < 0 && llvm::is_contained(nest.places.front(), vectorLoop)))
      second = first;
    first = vectorLoop;
  } else if (first < 0) {
    first = std::exchange(second, -1);
  }

  if (second < 0)
    span(first < 0 ? static_cast<int>(nest.kept) - 1 : first,
         costs::sumsSideBySide);
  else
    span(second, machine.accumulators() / span(first, machine.tileVectors + 1));
  return tile;
}

/// The longest axis goes outermost, so that what runs along it passes through
/// the cache once.
static SmallVector<int> tileOrder(ArrayRef<int64_t> shape) {
  SmallVector<int> axes = loopOrder(0, shape.size(), -1);
  std::ranges::sort(axes, {},
                    [&](int axis) { return std::pair(-shape[axis], axis); });
  return axes;
}

/// Loops over the tiles of a shape, with the last axis listed innermost. Those
/// at an edge may be smaller.
void Tensors::forTiles(ArrayRef<int64_t> shape, Box tile, ArrayRef<int> axes,
                       function_ref<void(const Box &)> body) {
  if (axes.empty())
    return body(tile);
  int axis = axes.front();
  int64_t rounds = shape[axis] / tile.shape[axis];
  code.repeat(rounds, [&](Expr round) {
    llvm::SaveAndRestore inLoop(repeats, repeats * rounds);
    tile.corner.indices[axis] = {round * tile.shape[axis]};
    forTiles(shape, tile, axes.drop_front(), body);
  });
  tile.corner.indices[axis] = {Expr(), rounds * tile.shape[axis]};
  tile.shape[axis] = shape[axis] % tile.shape[axis];
  if (tile.shape[axis])
    forTiles(shape, tile, axes.drop_front(), body);
}

/// A tile's elements, a register at a time, as points of a nest's rank.
static SmallVector<Point> pointsOf(const Machine &machine, const Box &tile,
                                   int vectorLoop, size_t rank) {
  Point corner = tile.corner;
  corner.indices.resize(rank);
  SmallVector<int> axes = loopOrder(0, tile.shape.size(), vectorLoop);
  if (!llvm::is_contained(axes, vectorLoop))
    return spread(corner, tile.shape, axes);
  corner.axis = axes.pop_back_val();
  SmallVector<Point> points;
  for (Point point : spread(corner, tile.shape, axes))
    for (int64_t rest = tile.shape[vectorLoop]; rest > 0; rest -= point.lanes) {
      point.lanes = std::min(rest, machine.lanes);
      points.push_back(point);
      point.indices[vectorLoop].offset += point.lanes;
    }
  return points;
}

/// A tile of the result, where vectors run along one of its axes.
Exprs Tensors::reduceInLanes(Operation *op, const Nest &nest, int axis,
                             const Box &tile) {
  SmallVector<Point> points =
      pointsOf(code.machine, tile, axis, nest.shape.size());
  Exprs start = llvm::map_to_vector(points, [&](const Point &point) {
    return constant(code, lanesOf(code.machine.real, point.lanes),
                    tree::startOf(nest.combiner));
  });
  return visit(points.front(), nest.shape,
               loopOrder(nest.kept, nest.shape.size(), -1), start,
               [&](const Point &member, Exprs sums) {
                 for (auto [point, sum] : llvm::zip(points, sums)) {
                   llvm::copy(llvm::drop_begin(member.indices, nest.kept),
                              point.indices.begin() + nest.kept);
                   sum = addMember(op, nest, point, sum);
                 }
                 return sums;
               });
}

/// A tile of the result, where vectors run along a summed axis. Each element
/// has its own accumulator, as does each index of a short summed axis.
Exprs Tensors::reduceAcrossLanes(Operation *op, const Nest &nest, int axis,
                                 const Box &tile) {
  SmallVector<int64_t> sizes = nest.shape;
  llvm::copy(tile.shape, sizes.begin());
  SmallVector<int> beside = loopOrder(0, nest.kept, -1), looped;
  int64_t numResults = llvm::product_of(tile.shape), count = numResults;
  for (int other : loopOrder(nest.kept, sizes.size(), axis)) {
    bool fits = other != axis && code.machine.fuse &&
                count * sizes[other] <= code.machine.accumulators();
    (fits ? beside : looped).push_back(other);
    count *= fits ? sizes[other] : 1;
  }
  Exprs totals(numResults);
  // A long sum that has no other beside it takes two vectors at a time.
  int64_t lanes = code.machine.lanes *
                  (count == 1 && sizes[axis] >= costs::pairedSum ? 2 : 1);
  for (Point run : runsOf(code.machine, sizes, axis, lanes)) {
    llvm::copy(tile.corner.indices, run.indices.begin());
    Expr none = constant(code, lanesOf(code.machine.real, run.lanes),
                         tree::startOf(nest.combiner));
    Exprs parts = visit(run, sizes, looped, Exprs(count, none),
                        [&](const Point &at, Exprs sums) {
                          for (auto [point, sum] :
                               llvm::zip(spread(at, sizes, beside), sums))
                            sum = addMember(op, nest, point, sum);
                          return sums;
                        });
    for (int64_t i = 0; i < count; ++i) {
      Expr part = combineLanes(code, nest.combiner, parts[i]);
      Expr &total = totals[i * numResults / count];
      total = total ? combine(code, nest.combiner, total, part) : part;
    }
  }
  return totals;
}

/// Copies a tensor whose elements are apart on an axis to where they are not.
void Tensors::layAlong(Value value, int axis) {
  std::optional<View> view = viewOf(value);
  if (!view || view->strides[axis] == 1)
    return;
  ArrayRef<int64_t> shape = shapeOf(value.getType());
  SmallVector<int64_t> strides = stridesAlong(shape, axis, shape[axis]);
  View copy{code.scratch(code.machine.real, spanOf(shape, strides)), strides};
  write({{value, copy}});
  define(value, copy);
}

void Tensors::reduce(tree::Reduction op) {
  for (Value operand : op->getOperands())
    makeSeamless(operand);
  Nest nest = op.getNest();
  int axis = vectorLoopOf(code.machine, op, nest);
  Value result = op->getResult(0);
  ArrayRef<int64_t> shape = shapeOf(result.getType());
  if (shape.empty())
    return define(result, reduceAcrossLanes(op, nest, axis, {}).front());

  View view = allocate(result.getType());
  define(result, view);
  Box tile{{SmallVector<Index>(nest.kept)}, tileOf(code.machine, nest, axis)};
  nested([&] {
    // Gathering an operand once is cheaper than for each of several tiles.
    for (auto [operand, places] : llvm::zip(op->getOperands(), nest.places)) {
      const int64_t *along = llvm::find(places, axis);
      int other = axisWithout(nest, places);
      if (code.machine.fuse && along != places.end() && other >= 0 &&
          shape[other] > tile.shape[other])
        layAlong(operand, static_cast<int>(along - places.begin()));
    }
    forTiles(shape, tile, tileOrder(shape), [&](const Box &part) {
      Exprs totals = std::cmp_less(axis, nest.kept)
                         ? reduceInLanes(op, nest, axis, part)
                         : reduceAcrossLanes(op, nest, axis, part);
      for (auto [point, total] :
           llvm::zip(pointsOf(code.machine, part, axis, nest.kept), totals))
        store(view, point, total);
    });
  });
}

} // namespace espalier::cpu
