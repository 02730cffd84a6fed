// Loops over a tile's blocks and a tensor's points, and the elements in them.

#include "PositionCode.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

void PositionCode::inScope(function_ref<void()> body) {
  llvm::SaveAndRestore outer(computed);
  body();
}

void PositionCode::withCursor(const Cursor &at, function_ref<void()> body) {
  llvm::SaveAndRestore moved(cursor, at);
  llvm::SaveAndRestore forgotten(computed, {});
  body();
}

Exprs PositionCode::foldBlocks(ArrayRef<Expr> start,
                               function_ref<Exprs(const Exprs &)> body) {
  return code.fold(code.integer(0), numCopies, code.integer(lanes), start,
                   [&](Expr block, const Exprs &soFar) {
                     Exprs next;
                     withCursor({block, {}, lanes},
                                [&] { next = body(soFar); });
                     return next;
                   });
}

void PositionCode::forBlocks(bool varying, function_ref<void()> body) {
  if (!varying)
    return withCursor({}, body);
  foldBlocks({}, [&](const Exprs &) {
    body();
    return Exprs();
  });
}

void PositionCode::forLanes(bool varying, function_ref<void()> body) {
  forBlocks(varying, [&] {
    if (!varying)
      return body();
    code.repeat(
        lanes, [&](Expr lane) { withCursor({cursor.block, {lane}, 1}, body); });
  });
}

void PositionCode::forPoints(ArrayRef<int64_t> shape, int64_t unrolled,
                             PointVisitor visit) {
  Point point;
  std::function<void()> next = [&] {
    ArrayRef<int64_t> rest = shape.drop_front(point.size());
    if (rest.empty())
      return visit(point);
    point.emplace_back();
    if (rest.front() == 1 || llvm::product_of(rest) <= unrolled)
      for (; point.back().constant < rest.front(); ++point.back().constant)
        next();
    else
      code.repeat(rest.front(), [&](Expr counter) {
        point.back().counter = counter;
        inScope(next);
      });
    point.pop_back();
  };
  next();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Expr PositionCode::numberOf(Offset offset) {
  return offset.counter ? offset.counter + offset.constant
                        : code.integer(offset.constant);
}

Ptr PositionCode::addressOf(const Place &place, const Point &point) {
  Ptr address = place.base;
  int64_t offset = 0;
  auto advance = [&](Offset by, int64_t stride) {
    if (by.counter)
      address = address + by.counter * stride;
    offset += by.constant * stride;
  };
  if (place.step) {
    address = address + cursor.block * place.step;
    advance(cursor.lane, 1);
  }
  for (auto [index, stride] : llvm::zip(point, place.strides))
    advance(index, stride);
  return address + offset;
}

View PositionCode::viewOf(const Place &place) {
  return {addressOf(place, {}), place.strides};
}

Expr PositionCode::load(const Place &place, const Point &point, Type type) {
  Ptr address = addressOf(place, point);
  if (!place.step)
    return loadScalar(address, type);
  Expr stored = address.load(cursor.width);
  return type.isInteger(1) ? stored != 0 : stored;
}

Expr PositionCode::activeLanes() {
  Expr &active = computed[{}];
  if (!active)
    active = load(*mask, {}, code.getI1Type());
  return active;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

int64_t PositionCode::costOf(Value value) const {
  return places.contains(value) ? 1 : lazy.lookup(value);
}

Expr PositionCode::element(Value value, const Point &point, bool wide) {
  Expr own = element(value, point);
  return wide && !varies(value) ? splat(own, cursor.width) : own;
}

Expr PositionCode::element(Value value, const Point &point) {
  if (Expr known = scalars.lookup(value))
    return known;
  Type type = getElementTypeOrSelf(value);
  if (value.getDefiningOp<tree::UnreadOp>())
    return constant(code, loweredType(type), 0);
  if (Attribute known; matchPattern(value, m_Constant(&known))) {
    auto all = dyn_cast<DenseElementsAttr>(known);
    if (!all || all.isSplat())
      return code.wrap(arith::ConstantOp::create(
          code, cast<TypedAttr>(all ? all.getSplatValue<Attribute>() : known)));
    keep(value);
  }

  Key key = {{value.getAsOpaquePointer(), 0}};
  for (auto [counter, constant] : point)
    key.emplace_back(Value(counter).getAsOpaquePointer(), constant);
  if (auto found = computed.find(key); found != computed.end())
    return found->second;
  auto place = places.find(value);
  Expr result = place != places.end() ? load(place->second, point, type)
                                      : compute(value.getDefiningOp(), point);
  return computed[key] = result;
}

PositionCode::Point PositionCode::sourceOf(tree::Indexing op,
                                           const Point &point) {
  ArrayRef<int64_t> from = shapeOf(op->getOperand(0).getType());
  SmallVector<tree::IndexMap, 1> maps = op.getIndexMaps();
  Point source;
  if (maps.empty()) {
    // A reshape. With constant indices, all this folds.
    Expr flat = code.integer(0);
    for (auto [index, size] :
         llvm::zip_equal(point, shapeOf(op->getResult(0).getType())))
      flat = flat * size + numberOf(index);
    for (Expr index : unflatten(flat, from)) {
      APInt known;
      source.push_back(matchPattern(Value(index), m_ConstantInt(&known))
                           ? Offset{{}, known.getSExtValue()}
                           : Offset{index});
    }
    return source;
  }
  const tree::IndexMap &map = maps.front();
  for (auto [axis, offset, size] :
       llvm::zip_equal(map.axes, map.offsets, from)) {
    Offset &index = source.emplace_back();
    if (axis >= 0)
      index = point[axis];
    else if (map.index)
      index.counter = inBounds(element(map.index), code.integer(size));
    index.constant += offset;
  }
  return source;
}

/// Lanes that a branch has left out divide too, and must not trap.
static Expr harmlessDivisor(Expr dividend, Expr divisor) {
  Expr traps = (divisor == 0) | ((divisor == -1) & (dividend == INT64_MIN));
  return select(traps, like(divisor, 1), divisor);
}

Expr PositionCode::compute(Operation *op, const Point &point) {
  if (auto found = entries.find(op); found != entries.end()) {
    Expr entry = load(found->second, {}, code.getI32Type());
    if (isa<tree::HasOp>(op))
      return entry != 0;
    return entry.convert<arith::ExtSIOp>(
               lanesOf(code.getI64Type(), cursor.width)) -
           1;
  }
  if (isa<tree::PositionOp>(op)) {
    Expr first = code.count(ESPALIER_FRAME(firstPosition)) + cursor.block +
                 numberOf(cursor.lane);
    return splat(first, cursor.width) +
           laneNumbers(code, first.type(), cursor.width);
  }
  if (auto product = dyn_cast<tree::ContractOp>(op))
    return withTerms(product.getNest(), op->getOperands(), point, Exprs(1),
                     /*unrolled=*/true, /*masked=*/false)
        .front();
  Value result = op->getResult(0);
  bool wide = varies(result);
  if (auto moves = dyn_cast<tree::Indexing>(op)) {
    Expr found = element(op->getOperand(0), sourceOf(moves, point), wide);
    auto placed = dyn_cast<tree::PlaceOp>(op);
    if (!placed)
      return found;
    Expr index = element(placed.getIndex(), {}, wide);
    uint64_t axis = placed.getAxis();
    return zeroUnless(
        inBounds(index, like(index, shapeOf(result.getType())[axis])) ==
            splat(numberOf(point[axis]), laneCount(index)),
        found);
  }
  // A select may have one condition for the whole tensor.
  Exprs operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return element(operand, isTensor(operand) ? point : Point(), wide);
  });
  if (isa<arith::FloorDivSIOp, arith::RemSIOp>(op))
    operands[1] = harmlessDivisor(operands[0], operands[1]);
  return elementwise(code, op, operands);
}

} // namespace espalier::cpu
