// Computes a tile's values into memory.

#include "PositionCode.h"

#include "BatchToCPU/Tensors.h"
#include "Codegen/Totals.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Costs.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::cpu {

using batch::elementsOf;
using tree::shapeOf;

PositionCode::Place PositionCode::copiesAt(Ptr base, Type type) {
  Place place = {base, rowMajor(shapeOf(type)), code.integer(elementsOf(type))};
  for (int64_t &stride : place.strides)
    stride *= lanes;
  return place;
}

PositionCode::Place PositionCode::allocate(Type type, bool varying) {
  Type stored = getElementTypeOrSelf(type);
  // A condition as wide as a real selects between reals as it is.
  if (stored.isInteger(1))
    stored = code.getIntegerType(varying ? 8 * code.machine.realBytes : 8);
  if (varying)
    return copiesAt(code.scratch(stored, elementsOf(type) * mostPositions),
                    type);
  return {code.scratch(stored, elementsOf(type)), rowMajor(shapeOf(type))};
}

/// Whether an op only gives the same row of elements another shape.
static bool keepsOrder(Operation *op) {
  auto repeat = dyn_cast<tree::BroadcastOp>(op);
  return repeat ? llvm::is_sorted(repeat.getAxes()) &&
                      elementsOf(repeat.getType()) ==
                          elementsOf(repeat.getInput().getType())
                : isa<tree::ReshapeOp>(op);
}

PositionCode::Place PositionCode::placeFor(Value value) {
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    if (user->getBlock() != value.getParentBlock() || isScalar(value))
      continue;
    if (auto store = dyn_cast<batch::StoreOp>(user);
        store && !mask && varies(value) && isa<BlockArgument>(store.getRow())) {
      fulfilled.insert(&use);
      return rowIn(store.getBuffer(), store.getRow());
    }
    if (varies(value) && value.hasOneUse() && keepsOrder(user))
      return copiesAt(placeFor(user->getResult(0)).base, value.getType());
    auto branch = dyn_cast<scf::IfOp>(user->getParentOp());
    if (!branch || !isa<scf::YieldOp>(user) ||
        (varies(branch.getCondition()) &&
         user->getBlock() != branch.thenBlock()))
      continue;
    if (Value result = branch.getResult(use.getOperandNumber());
        varies(result) == varies(value)) {
      fulfilled.insert(&use);
      return places.at(result);
    }
  }
  return allocate(value.getType(), varies(value));
}

void PositionCode::define(Value value, const Place &place) {
  if (isScalar(value))
    scalars[value] = loadScalar(place.base, value.getType());
  else
    places[value] = place;
}

PositionCode::Place PositionCode::keep(Value value) {
  if (auto found = places.find(value); found != places.end())
    return found->second;
  if (DenseElementsAttr all;
      matchPattern(value, m_Constant(&all)) && !all.isSplat()) {
    View view = Tensors(code).keep(value);
    return places[value] = {view.base, view.strides};
  }
  // What is computed in a branch must not pass for computed outside it.
  bool lasts = value.getParentBlock() == emitting;
  Place place =
      lasts ? placeFor(value) : allocate(value.getType(), varies(value));
  write(value, {place});
  if (lasts)
    define(value, place);
  return place;
}

void PositionCode::put(const Sink &sink, const Point &point, Expr element) {
  Type type = getElementTypeOrSelf(element.type());
  Ptr address = addressOf(sink.to, point);
  if (sink.to.step && laneCount(element) != cursor.width)
    element = splat(element, cursor.width);
  if (sink.masked)
    element =
        select(activeLanes(), element,
               sink.earlier ? like(element, 0) : load(sink.to, point, type));
  if (sink.toResidues)
    return addAt(code, sink.combiner, address, sink.toResidues, element);
  if (sink.earlier)
    element =
        combine(code, sink.combiner, load(*sink.earlier, point, type), element);
  if (type.isInteger(1)) {
    Type stored = lanesOf(address.element, laneCount(element));
    element = address.element.isInteger(8)
                  ? element.convert<arith::ExtUIOp>(stored)
                  : element.convert<arith::ExtSIOp>(stored);
  }
  address.store(element);
}

void PositionCode::writeParts(tree::ConcatOp op, const Sink &sink) {
  Sink part = sink;
  for (Value input : op.getInputs()) {
    write(input, part);
    int64_t size = shapeOf(input.getType())[op.getAxis()];
    for (Place *place : {&part.to, part.earlier ? &*part.earlier : nullptr})
      if (place)
        place->base = place->base + size * place->strides[op.getAxis()];
  }
}

int64_t PositionCode::unrolledPointsOf(Value value) const {
  return std::min(costs::mostUnrolledElements / 4,
                  costs::mostUnrolledTerms / (costOf(value) + 1));
}

/// Whether all that a value needs has one element at a position, so that its
/// blocks adjoin in memory.
bool PositionCode::isFlat(Value value) const {
  if (!varies(value))
    return true;
  return elementsOf(value.getType()) == 1 &&
         (places.contains(value) ||
          llvm::all_of(value.getDefiningOp()->getOperands(),
                       [&](Value operand) { return isFlat(operand); }));
}

void PositionCode::write(Value value, const Sink &sink) {
  Operation *op = isPending(value) ? value.getDefiningOp() : nullptr;
  if (auto parts = dyn_cast_or_null<tree::ConcatOp>(op))
    return writeParts(parts, sink);
  if (auto reduction = dyn_cast_or_null<tree::Reduction>(op))
    return reduce(reduction, sink);
  // A polynomial needs more vectors side by side to hide its latency.
  if (varies(value) && costOf(value) >= costs::functionInstructions &&
      costOf(value) < 3 * costs::functionInstructions && isFlat(value))
    return code.loop(code.integer(0), numCopies, code.integer(2 * lanes),
                     [&](Expr block) {
                       withCursor({block, {}, 2 * lanes}, [&] {
                         Point only(shapeOf(value.getType()).size());
                         put(sink, only, element(value, only));
                       });
                     });
  int64_t unrolled = unrolledPointsOf(value);
  forBlocks(bool(sink.to.step), [&] {
    forPoints(shapeOf(value.getType()), unrolled, [&](const Point &point) {
      put(sink, point, element(value, point));
    });
  });
}

void PositionCode::fill(const Place &place, Type type, Expr scalar) {
  forBlocks(bool(place.step), [&] {
    forPoints(shapeOf(type), costs::mostUnrolledElements / 4,
              [&](const Point &point) { put({place}, point, scalar); });
  });
}

} // namespace espalier::cpu
