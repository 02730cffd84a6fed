// The loops that write tensors.
//
// A narrow tensor, such as real[1000, 4] or real[4, 1000, 4], is laid out and
// vectorised along its long axis, two vectors at a time. A tail is a narrower
// vector rather than padding, so no lane outside a tensor can enter a reduction
// or overwrite a neighbour.

#include "Codegen/Elements.h"
#include "Tensors.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "llvm/Support/SaveAndRestore.h"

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
  llvm::SaveAndRestore inLoop(repeats, repeats * rounds);
  if (rounds == 1)
    return inner(Expr(), carried);
  return code.fold(code.integer(0), code.integer(rounds * step),
                   code.integer(step), carried, inner);
}

SmallVector<Point, 2> runsOf(const Machine &machine, ArrayRef<int64_t> shape,
                             int axis, int64_t lanes) {
  Point start{SmallVector<Index>(shape.size()), axis, 1};
  if (axis < 0 || !machine.fuse)
    return {start};
  SmallVector<Point, 2> runs;
  int64_t rest = shape[axis] % lanes;
  if (shape[axis] > rest)
    runs.emplace_back(start).lanes = lanes;
  start.indices[axis].offset = shape[axis] - rest;
  if (rest)
    runs.emplace_back(start).lanes = rest;
  return runs;
}

SmallVector<int> loopOrder(size_t begin, size_t end, int vectorAxis) {
  auto axes = llvm::to_vector(
      llvm::seq(static_cast<int>(begin), static_cast<int>(end)));
  if (int *place = llvm::find(axes, vectorAxis); place != axes.end())
    std::rotate(place, place + 1, axes.end());
  return axes;
}

void Tensors::visitAll(ArrayRef<int64_t> shape, int axis, int64_t leastPaired,
                       function_ref<void(const Point &)> visitor) {
  SmallVector<int> order = loopOrder(0, shape.size(), axis);
  ArrayRef<int> outer = ArrayRef(order).drop_back(axis >= 0);
  // Two vectors at a time share their constants, and hide each other's latency.
  bool paired = axis >= 0 && shape[axis] >= leastPaired;
  int64_t lanes = code.machine.lanes * (paired ? 2 : 1);
  auto alongAxis = [&](const Point &row, const Exprs &) {
    for (Point run : runsOf(code.machine, shape, axis, lanes)) {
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
  SmallVector<int64_t> strides = code.machine.stridesFor(shape);
  return {code.scratch(code.machine.real, spanOf(shape, strides)), strides};
}

View Tensors::keep(Value value) {
  keepTogether(value, [&](Value) { return allocate(value.getType()); });
  return views.at(value);
}

void Tensors::keepTogether(ArrayRef<Value> values,
                           function_ref<View(Value)> placeFor) {
  SmallVector<Write> writes;
  for (Value value : values)
    if (!viewOf(value))
      writes.push_back({value, placeFor(value)});
  write(writes);
  for (const Write &done : writes)
    views[done.value] = done.target;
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
  int64_t count = spanOf(shape, target.strides);
  visitAll(count, 0, costs::pairedLoop, [&](const Point &point) {
    store({target.base, {1}}, point,
          constant(code, lanesOf(code.machine.real, point.lanes), number));
  });
}

namespace {
/// A box of a written tensor that no seam crosses.
struct Piece {
  const Write *write;
  Point corner;
  /// For each axis, the loop that runs over it, or -1 if its size is 1.
  SmallVector<int64_t> loops;
};

/// Pieces by the shape of their loops.
using Pieces = std::map<SmallVector<int64_t>, SmallVector<Piece>>;
} // namespace

static void addBox(Pieces &pieces, const Write &write, const Point &corner,
                   ArrayRef<int64_t> shape, const Machine &machine) {
  int axis = machine.fuse ? longAxisOf(shape) : -1;
  if (axis < 0) {
    pieces[llvm::to_vector_of<int64_t>(shape)].push_back(
        {&write, corner, tree::otherAxes(shape.size(), {})});
    return;
  }
  SmallVector<int64_t> loops(shape.size(), -1);
  loops[axis] = 0;
  SmallVector<int> others = loopOrder(0, shape.size(), axis);
  others.pop_back();
  for (const Point &line : spread(corner, shape, others))
    pieces[{shape[axis]}].push_back({&write, line, loops});
}

/// For each write, where the elements are that it combines with: zeros, if it
/// is the first to a target that was not cleared.
static SmallVector<View> startsOf(FrameCode &code, ArrayRef<Write> writes) {
  SmallVector<View> starts;
  for (auto [number, write] : llvm::enumerate(writes)) {
    View &start = starts.emplace_back(write.target);
    if (!write.added)
      continue;
    Type type = write.value.getType();
    int64_t bytes =
        spanOf(shapeOf(type), start.strides) * code.machine.realBytes;
    Expr first = write.added->load() == 0;
    write.added->store(constant(code, code.getI8Type(), 1));
    // If a later write goes to the same row, the row is cleared after all: the
    // loops of the two run in no fixed order, so neither can count as the
    // first.
    for (const Write &later : writes.drop_front(number + 1)) {
      if (!later.added || later.value.getType() != type)
        continue;
      Expr own = write.added->number(), other = later.added->number();
      code.when(first & (own == other),
                [&] { code.clear(start.base, code.integer(bytes)); });
      first = first & (own != other);
    }
    start.base.address =
        select(first, code.zeros(bytes).address, start.base.address);
  }
  return starts;
}

bool Tensors::computesFunction(ArrayRef<Write> writes) {
  llvm::SetVector<Value> lazy;
  for (const Write &write : writes)
    lazy.insert(write.value);
  for (size_t next = 0; next < lazy.size(); ++next) {
    Value value = lazy[next];
    if (!isTensor(value) || views.contains(value))
      continue;
    Operation *op = value.getDefiningOp();
    if (op->hasTrait<OpTrait::Elementwise>() && tree::isCostly(op))
      return true;
    lazy.insert_range(op->getOperands());
  }
  return false;
}

void Tensors::write(ArrayRef<Write> writes) {
  Pieces byShape;
  for (const Write &write : writes) {
    SmallVector<Box> boxes(1);
    for (auto [cuts, size] :
         llvm::zip(seamsOf(write.value), shapeOf(write.value.getType()))) {
      cuts.insert(size);
      decltype(boxes) finer;
      for (const auto &box : boxes)
        for (int64_t begin = 0; int64_t end : cuts) {
          auto &[corner, shape] = finer.emplace_back(box);
          corner.indices.push_back({Expr(), begin});
          shape.push_back(end - std::exchange(begin, end));
        }
      boxes = std::move(finer);
    }
    for (const auto &[corner, shape] : boxes)
      addBox(byShape, write, corner, shape, code.machine);
  }

  SmallVector<View> starts = startsOf(code, writes);
  int64_t leastPaired =
      computesFunction(writes) ? costs::pairedFunctionLoop : costs::pairedLoop;
  for (const auto &[shape, pieces] : byShape)
    visitAll(shape, code.machine.vectorAxis(shape), leastPaired,
             [&](const Point &common) {
               for (const Piece &piece : pieces) {
                 Point point = common.pick(piece.loops);
                 for (auto [index, start] :
                      llvm::zip(point.indices, piece.corner.indices))
                   index.offset += start.offset;
                 const Write &write = *piece.write;
                 Expr value = element(write.value, point);
                 if (write.combiner)
                   value = combine(code, *write.combiner,
                                   load(starts[&write - writes.data()], point),
                                   value);
                 store(write.target, point, value);
               }
             });
}

void Tensors::nested(function_ref<void()> body) {
  DenseMap<Value, View> outer = views;
  llvm::SaveAndRestore own(multiplyAdds, int64_t{0});
  body();
  code.countMultiplyAdds(multiplyAdds);
  views = std::move(outer);
}

} // namespace espalier::cpu
