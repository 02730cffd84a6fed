// The fields, parameters and buffers of a step that runs over a tile.

#include "PositionCode.h"

#include "BatchToCPU/Lanes/Shuffles.h"
#include "BatchToCPU/LargeRows.h"
#include "Codegen/Structure.h"
#include "Codegen/Totals.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Analysis/Readers.h"
#include "espalier/Dialect/Costs.h"

using namespace mlir;

namespace espalier::cpu {

using batch::elementsOf;
using tree::Combiner;
using tree::shapeOf;

//===----------------------------------------------------------------------===//
// Places that differ from lane to lane
//===----------------------------------------------------------------------===//

/// A letter is only used where its row is spelled, and then is in range. So is
/// a position always.
Expr PositionCode::placeAlong(Value index, Type tensor, uint64_t axis) {
  if (isa_and_nonnull<tree::LetterOp, tree::PositionOp>(index.getDefiningOp()))
    return element(index);
  return inBounds(element(index), code.integer(shapeOf(tensor)[axis]));
}

/// Visits each vector's worth of positions, with what `ofLane` gives for each.
void PositionCode::forVectors(function_ref<View()> ofLane,
                              function_ref<void(ArrayRef<View>)> visit) {
  int64_t width = code.machine.lanes;
  forBlocks(/*varying=*/true, [&] {
    code.repeat(lanes / width, [&](Expr half) {
      Expr first = half * width;
      SmallVector<View> views;
      for (int64_t lane = 0; lane < width; ++lane)
        withCursor({cursor.block, {first, lane}, 1},
                   [&] { views.push_back(ofLane()); });
      withCursor({cursor.block, {first}, width}, [&] { visit(views); });
    });
  });
}

/// Cuts a tensor into blocks of neighbours in a view, and single elements.
void PositionCode::forPieces(Type type, const View &view,
                             function_ref<void(const Point &, int64_t)> visit) {
  SmallVector<int64_t> shape(shapeOf(type));
  int64_t block = blockOf(view.base.element);
  if (shape.empty() || view.strides.back() != 1 || shape.back() < block ||
      code.machine.lanes < block)
    return forPoints(shape, costs::mostUnrolledElements / 4,
                     [&](const Point &point) { visit(point, 1); });
  int64_t size = shape.back();
  shape.back() /= block;
  forPoints(shape, costs::mostUnrolledElements / block, [&](Point point) {
    auto &[counter, constant] = point.back();
    point.back() = {counter ? counter * block : Expr(), constant * block};
    visit(point, block);
  });
  shape.back() = size % block;
  if (shape.back() > 0)
    forPoints(shape, block, [&](Point point) {
      point.back().constant += size - size % block;
      visit(point, 1);
    });
}

void PositionCode::gather(Value result, function_ref<View()> ofLane) {
  Place place = placeFor(result);
  forVectors(ofLane, [&](ArrayRef<View> views) {
    forPieces(result.getType(), views.front(), [&](Point point, int64_t count) {
      for (Expr elements :
           toElements(llvm::map_to_vector(views, [&](const View &view) {
             return addressOf({view.base, view.strides}, point).load(count);
           }))) {
        put({place}, point, elements);
        if (count > 1)
          ++point.back().constant;
      }
    });
  });
  define(result, place);
}

/// An addition whose place each position chooses: by its indices or, with
/// `placed`, by that op's.
void PositionCode::scatter(batch::AddOp op, tree::PlaceOp placed) {
  Value value = placed ? placed.getInput() : op.getValue();
  Place terms = keep(value);
  Expr toResidues = distanceToResidues(code, op.getBuffer());
  auto ofLane = [&] {
    View target = targetOf(
        code, op, [&](Value operand) { return element(operand); },
        std::bind_front(&FrameCode::gradientRow, &code));
    if (!placed)
      return target;
    uint64_t axis = placed.getAxis();
    target.base =
        target.base + placeAlong(placed.getIndex(), placed.getType(), axis) *
                          target.strides[axis];
    target.strides.erase(target.strides.begin() + axis);
    return target;
  };
  auto termAt = [&](const Point &point) {
    Expr term = load(terms, point, code.machine.real);
    return terms.step ? term : splat(term, cursor.width);
  };

  // Only a position that has come this way may claim a table's row.
  if (mask || batch::isTable(op.getBuffer()))
    return forLanes(/*varying=*/true, [&] {
      code.when(
          mask ? activeLanes() : constant(code, code.getI1Type(), true), [&] {
            View target = ofLane();
            forPoints(shapeOf(value.getType()), 1, [&](const Point &point) {
              addAt(code, Combiner::Sum,
                    addressOf({target.base, target.strides}, point), toResidues,
                    termAt(point));
            });
          });
    });
  forVectors(ofLane, [&](ArrayRef<View> views) {
    forPieces(
        value.getType(), views.front(), [&](const Point &point, int64_t count) {
          Exprs elements = {termAt(point)};
          for (Point next = point; std::ssize(elements) < count;) {
            ++next.back().constant;
            elements.push_back(termAt(next));
          }
          for (auto [view, piece] : llvm::zip_equal(views, toLanes(elements)))
            addAt(code, Combiner::Sum,
                  addressOf({view.base, view.strides}, point), toResidues,
                  piece);
        });
  });
}

//===----------------------------------------------------------------------===//
// Data and parameters
//===----------------------------------------------------------------------===//

Ptr PositionCode::ofTile(FlatSymbolRefAttr datum, bool held, size_t member,
                         Type element) {
  return {code.ofStruct<abi::Tile>(
              held ? ESPALIER_FRAME(heldTiles) : ESPALIER_FRAME(tiles),
              code.layout.columnOf(datum), member, code.pointerType()),
          element};
}

Expr PositionCode::slotOf(FlatSymbolRefAttr datum, bool held, Value row) {
  return ofTile(datum, held, offsetof(abi::Tile, slot), code.getI32Type())
      .row(element(row));
}

PositionCode::Place PositionCode::entriesOf(FlatSymbolRefAttr datum, bool held,
                                            Value row) {
  Type entry = code.getI32Type();
  return copiesAt(ofTile(datum, held, offsetof(abi::Tile, entry), entry) +
                      slotOf(datum, held, row) * numCopies,
                  entry);
}

void PositionCode::emitField(tree::FieldOp op) {
  Type type = op.getType();
  SmallVector<int64_t> strides = rowMajor(shapeOf(type));
  if (!varies(op))
    return define(op, {fieldAddress(code, op, element(op.getRow())), strides});
  FlatSymbolRefAttr datum = op.getDatumAttr();
  Ptr values =
      ofTile(datum, op.getHeld(), offsetof(abi::Tile, values),
             tree::isReal(type) ? code.machine.real : code.getI64Type());
  if (!isTensor(op))
    return define(
        op,
        copiesAt(values + slotOf(datum, op.getHeld(), op.getRow()) * numCopies,
                 type));
  Place own = entriesOf(datum, op.getHeld(), op.getRow());
  gather(op, [&] {
    return View{values +
                    addressOf(own, {}).row(code.integer(0)) * elementsOf(type),
                strides};
  });
}

/// A `tree.has` or a `tree.letter`, which `compute` finishes.
void PositionCode::emitEntryTest(Operation *op) {
  auto datum = op->getAttrOfType<FlatSymbolRefAttr>("datum");
  Value row = op->getOperand(0);
  entries[op] = entriesOf(datum, /*held=*/false, row);
  lazy[op->getResults().back()] = 2;
  if (auto letter = dyn_cast<tree::LetterOp>(op)) {
    Ptr spelled = ofTile(datum, /*held=*/false, offsetof(abi::Tile, spelled),
                         code.getI8Type());
    define(letter.getSpelled(), {spelled + slotOf(datum, /*held=*/false, row)});
  }
}

void PositionCode::emitParam(tree::ParamOp op) {
  auto ofLane = [&] {
    return codegen::viewOf(code, op,
                           [&](Value index) { return element(index); });
  };
  if (varies(op))
    return gather(op, ofLane);
  View view = ofLane();
  define(op, {view.base, view.strides});
}

/// Reads a tensor at the tile's positions, if they lie side by side in it or
/// have a few elements each. Returns whether they do.
bool PositionCode::readConsecutive(tree::IndexOp op, Place whole) {
  int64_t size = elementsOf(op.getType()), width = code.machine.lanes,
          stride = whole.strides[op.getAxis()];
  whole.strides.erase(whole.strides.begin() + op.getAxis());
  Ptr first = whole.base + code.count(ESPALIER_FRAME(firstPosition)) * stride;
  if (stride == 1) {
    define(op, {first, whole.strides, code.integer(1)});
    return true;
  }
  // Whole blocks are transposed as fast while they are gathered.
  if (stride != size || whole.strides != rowMajor(shapeOf(op.getType())) ||
      size > costs::mostShuffledElements || size % blockOf(first.element) == 0)
    return false;
  Place place = placeFor(op);
  forBlocks(/*varying=*/true, [&] {
    for (int64_t lane = 0; lane < lanes; lane += width) {
      Expr inTurn = (first + (cursor.block + lane) * size).load(width * size);
      for (auto [i, elements] : llvm::enumerate(toElements(inTurn, size)))
        (addressOf(place, {}) + (static_cast<int64_t>(i) * lanes + lane))
            .store(elements);
    }
  });
  define(op, place);
  return true;
}

void PositionCode::emitIndex(tree::IndexOp op) {
  if (!varies(op.getIndex()))
    return emitElementwise(op);
  Place input = keep(op.getInput());
  if (op.getIndex().getDefiningOp<tree::PositionOp>() &&
      readConsecutive(op, input))
    return;
  uint64_t axis = op.getAxis();
  gather(op, [&] {
    View view = viewOf(input);
    view.base =
        view.base + placeAlong(op.getIndex(), op.getInput().getType(), axis) *
                        view.strides[axis];
    view.strides.erase(view.strides.begin() + axis);
    return view;
  });
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

PositionCode::Place PositionCode::rowIn(Value buffer, Value row) {
  if (batch::hasCopies(buffer))
    return copiesAt(copiesOf(code, buffer, element(row)),
                    batch::bufferTypeOf(buffer).getValue());
  return {contentsOf(code, buffer, element(row)),
          code.workspace.layoutOf(buffer).strides};
}

/// Where the condition fails, every block is the same block of zeros.
PositionCode::Place PositionCode::orZeros(Expr condition, Place place,
                                          Type type) {
  Ptr zeros = code.zeros(2 * lanes * elementsOf(type) * code.machine.realBytes);
  place.base.address = select(condition, place.base.address, zeros.address);
  place.step = zeroUnless(condition, place.step);
  return place;
}

void PositionCode::emitLoad(batch::LoadOp op) {
  Place row = rowIn(op.getBuffer(), op.getRow());
  std::optional<Ptr> touched =
      touchedFlagOf(code, op.getBuffer(), element(op.getRow()));
  define(op, touched ? orZeros(touched->load() != 0, row, op.getType()) : row);
}

void PositionCode::emitStore(batch::StoreOp op) {
  Place row = rowIn(op.getBuffer(), op.getRow());
  if (!row.step)
    storeScalar(row.base, op.getValue().getType(), element(op.getValue()));
  else
    yieldTo(op.getValueMutable(), {.to = row, .masked = mask.has_value()});
}

void PositionCode::addToCopies(batch::AddOp op) {
  Value buffer = op.getBuffer();
  Type type = op.getValue().getType();
  Place row = rowIn(buffer, op.getRow());
  Expr bytes = numCopies * code.rowBytes(buffer),
       holdsSum = constant(code, code.getI1Type(), true);
  if (std::optional<Ptr> touched =
          touchedFlagOf(code, buffer, element(op.getRow()))) {
    holdsSum = touched->load() != 0;
    touched->store(constant(code, code.getI8Type(), 1));
    if (Expr distance = distanceToAnyResidues(code, buffer)) {
      code.when((holdsSum == 0) & (distance != 0), [&] {
        code.clear(row.base, bytes);
        code.clear(row.base + distance, bytes);
      });
    }
  }
  Sink sink = {.to = row, .masked = mask.has_value()};
  Expr distance = distanceToResidues(code, op);
  // The terms of a long sum take a detour, which spares a second form of the
  // loops that compute them.
  if (distance) {
    sink.to.base.address =
        select(distance != 0, allocate(type, /*varying=*/true).base.address,
               row.base.address);
    holdsSum = holdsSum & (distance == 0);
  }
  sink.earlier = orZeros(holdsSum, row, type);
  write(op.getValue(), sink);
  if (!distance)
    return;
  code.when(distance != 0, [&] {
    code.loop(code.integer(0), numCopies * elementsOf(type),
              code.integer(lanes), [&](Expr i) {
                addAt(code, Combiner::Sum, row.base + i, distance,
                      (sink.to.base + i).load(lanes));
              });
  });
}

void PositionCode::emitAdd(batch::AddOp op) {
  Value value = op.getValue();
  if (batch::hasCopies(op.getBuffer())) {
    // A leaf that only has data never reads its adjoint.
    batch::Readers readers(op.getBuffer());
    if (readers.everywhere || !readers.rosters.empty())
      return addToCopies(op);
    return code.when(hasConstructor(code, element(op.getRow()),
                                    readers.constructors.getArrayRef()),
                     [&] { addToCopies(op); });
  }
  auto placed = value.getDefiningOp<tree::PlaceOp>();
  if (placed && !varies(placed.getIndex()))
    placed = {};
  if (placed || llvm::any_of(op.getIndices(), std::ref(varies)))
    return scatter(op, placed);
  View target = targetOf(
      code, op, [&](Value operand) { return element(operand); },
      std::bind_front(&FrameCode::gradientRow, &code));
  // Code under a mask runs only if some position has come this way.
  if (value.getType().isInteger(1) && !varies(value))
    return addAt(code, Combiner::Sum, target.base, {}, element(value));
  addOverPositions(value, target, distanceToResidues(code, op.getBuffer()));
}

} // namespace espalier::cpu
