// The loops that write and reduce tensors.

#include "Tensors.h"
#include "VectorMath.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

/// Loops over some axes, outermost first. The point's own axis goes a vector of
/// its lanes at a time, from the point's offset up to that axis's size.
Exprs Tensors::visit(Point point, ArrayRef<int64_t> shape, ArrayRef<int> axes,
                     const Exprs &carried, Visitor visitor) {
  if (axes.empty()) {
    computed.clear();
    return visitor(point, carried);
  }
  int axis = axes.front();
  int64_t step = axis == point.axis ? point.lanes : 1;
  int64_t rounds = (shape[axis] - point.indices[axis].offset) / step;
  auto inner = [&](Expr counter, const Exprs &soFar) {
    point.indices[axis].counter = counter;
    return visit(point, shape, axes.drop_front(), soFar, visitor);
  };
  if (rounds == 1)
    return inner(Expr(), carried);
  return code.fold(code.integer(0), code.integer(rounds * step),
                   code.integer(step), carried, inner);
}

/// The starts of an axis's whole vectors, and of the narrower one that ends it.
/// That one is not padded, so no lane outside a tensor is ever touched.
static SmallVector<Point, 2> runsOf(const Machine &machine,
                                    ArrayRef<int64_t> shape, int axis) {
  Point start{SmallVector<Index>(shape.size()), axis, 1};
  if (axis < 0 || !machine.fuse)
    return {start};
  SmallVector<Point, 2> runs;
  int64_t rest = shape[axis] % machine.lanes;
  if (shape[axis] > rest)
    runs.emplace_back(start).lanes = machine.lanes;
  start.indices[axis].offset = shape[axis] - rest;
  if (rest)
    runs.emplace_back(start).lanes = rest;
  return runs;
}

/// The axes from `begin` up to `end`, with the vector axis innermost.
static SmallVector<int> loopOrder(size_t begin, size_t end, int vectorAxis) {
  auto axes = llvm::to_vector(
      llvm::seq(static_cast<int>(begin), static_cast<int>(end)));
  if (int *place = llvm::find(axes, vectorAxis); place != axes.end())
    std::rotate(place, place + 1, axes.end());
  return axes;
}

void Tensors::visitAll(ArrayRef<int64_t> shape, int axis,
                       function_ref<void(const Point &)> visitor) {
  SmallVector<int> order = loopOrder(0, shape.size(), axis);
  ArrayRef<int> outer = ArrayRef(order).drop_back(axis >= 0);
  auto alongAxis = [&](const Point &row, const Exprs &) {
    for (Point run : runsOf(code.machine, shape, axis)) {
      for (int other : outer)
        run.indices[other] = row.indices[other];
      visit(run, shape, ArrayRef(order).drop_front(outer.size()), {},
            [&](const Point &point, const Exprs &) {
              visitor(point);
              return Exprs();
            });
    }
    return Exprs();
  };
  visit({SmallVector<Index>(shape.size())}, shape, outer, {}, alongAxis);
}

View Tensors::allocate(Type type) {
  ArrayRef<int64_t> shape = shapeOf(type);
  return {code.scratch(code.machine.real, llvm::product_of(shape)),
          code.machine.stridesFor(shape)};
}

View Tensors::keep(Value value) {
  if (std::optional<View> view = viewOf(value))
    return *view;
  View view = allocate(value.getType());
  write({{value, view}});
  return views[value] = view;
}

View Tensors::reshaped(Value value, Type type) {
  SmallVector<int64_t> strides = rowMajor(shapeOf(value.getType()));
  std::optional<View> view = viewOf(value);
  if (!view || view->strides != strides) {
    view = {allocate(type).base, strides};
    write({{value, *view}});
  }
  return {view->base, rowMajor(shapeOf(type))};
}

void Tensors::fill(const View &target, ArrayRef<int64_t> shape, double number) {
  int64_t count = llvm::product_of(shape);
  visitAll(count, 0, [&](const Point &point) {
    store({target.base, {1}}, point,
          constant(code, lanesOf(code.machine.real, point.lanes), number));
  });
}

namespace {
/// A box of a written tensor that no seam crosses.
struct Piece {
  const Write *write;
  SmallVector<int64_t> corner, shape;
};
} // namespace

void Tensors::write(ArrayRef<Write> writes) {
  std::map<SmallVector<int64_t>, SmallVector<Piece>> byShape;
  for (const Write &write : writes) {
    SmallVector<Piece> pieces = {{&write, {}, {}}};
    for (auto [cuts, size] :
         llvm::zip(seamsOf(write.value), shapeOf(write.value.getType()))) {
      cuts.insert(size);
      SmallVector<Piece> finer;
      for (const Piece &piece : pieces)
        for (int64_t begin = 0; int64_t end : cuts) {
          Piece &part = finer.emplace_back(piece);
          part.corner.push_back(begin);
          part.shape.push_back(end - std::exchange(begin, end));
        }
      pieces = std::move(finer);
    }
    for (const Piece &piece : pieces)
      byShape[piece.shape].push_back(piece);
  }

  for (const auto &[shape, pieces] : byShape)
    visitAll(shape, code.machine.vectorAxis(shape), [&](const Point &common) {
      auto pointOf = [&](const Piece &piece) {
        Point point = common;
        for (auto [index, start] : llvm::zip(point.indices, piece.corner))
          index.offset += start;
        return point;
      };
      for (const Piece &piece : pieces) {
        auto [source, target, combiner] = *piece.write;
        Point point = pointOf(piece);
        Expr value = element(source, point);
        if (combiner)
          value = combine(code, *combiner, load(target, point), value);
        store(target, point, value);
      }
    });
}

void Tensors::reduce(Value result, ArrayRef<int64_t> shape, int axis,
                     tree::Combiner combiner, Term step) {
  size_t kept = shapeOf(result.getType()).size();
  bool acrossLanes = std::cmp_greater_equal(axis, kept);
  SmallVector<int> reduced = loopOrder(kept, shape.size(), axis);
  auto over = [&](const Point &start) {
    Expr none = constant(code, lanesOf(code.machine.real, start.lanes),
                         tree::startOf(combiner));
    return visit(start, shape, reduced, {none},
                 [&](const Point &point, const Exprs &soFar) {
                   return Exprs{step(point, soFar.front())};
                 })
        .front();
  };
  auto at = [&](Point point) {
    point.indices.resize(shape.size());
    if (!acrossLanes)
      return over(point);
    Expr total;
    for (Point run : runsOf(code.machine, shape, axis)) {
      std::copy_n(point.indices.begin(), kept, run.indices.begin());
      Expr part = combineLanes(code, combiner, over(run));
      total = total ? combine(code, combiner, total, part) : part;
    }
    return total;
  };

  if (kept == 0)
    return define(result, at(Point()));
  View view = allocate(result.getType());
  visitAll(shape.take_front(kept), acrossLanes ? -1 : axis,
           [&](const Point &point) { store(view, point, at(point)); });
  define(result, view);
}

void Tensors::nested(function_ref<void()> body) {
  DenseMap<Value, View> outer = views;
  body();
  views = std::move(outer);
}

} // namespace espalier::cpu
