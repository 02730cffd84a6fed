// Reads, stores and additions in lanes.

#include "LaneCode.h"

#include "Codegen/Structure.h"
#include "Codegen/Totals.h"
#include "Shuffles.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

using batch::elementsOf;
using tree::Combiner;
using tree::shapeOf;

/// Once so many vectors have been added plainly, their sum goes to its place.
static constexpr int64_t mostPendingTerms = 128;

static SmallVector<int64_t> offsetsOf(Type type, ArrayRef<int64_t> strides) {
  SmallVector<int64_t> offsets = {0};
  for (auto [size, stride] : llvm::zip(shapeOf(type), strides))
    for (int64_t start : std::exchange(offsets, {}))
      for (int64_t i = 0; i < size; ++i)
        offsets.push_back(start + i * stride);
  return offsets;
}

/// How many of the elements from `first` on are neighbours in memory.
static int64_t runFrom(ArrayRef<int64_t> offsets, int64_t first) {
  int64_t count = 1;
  while (first + count < std::ssize(offsets) &&
         offsets[first + count] == offsets[first] + count)
    ++count;
  return count;
}

/// Cuts a tensor into blocks of neighbours, and single elements.
static void forPieces(Type element, ArrayRef<int64_t> offsets,
                      function_ref<void(int64_t first, int64_t count)> visit) {
  int64_t block = blockOf(element);
  for (int64_t first = 0, count = 0; first < std::ssize(offsets);
       first += count) {
    count = runFrom(offsets, first) >= block ? block : 1;
    visit(first, count);
  }
}

/// A condition takes a byte in memory.
static Expr asStored(Expr x, Type element) {
  return getElementTypeOrSelf(x.type()) == element
             ? x
             : x.convert<arith::ExtUIOp>(lanesOf(element, laneCount(x)));
}

/// Adds terms that are as memory holds them.
static void addStored(FrameCode &code, Ptr place, Expr toResidues, Expr terms) {
  if (place.element.isInteger(8))
    place.store(place.load(laneCount(terms)) | terms);
  else
    addAt(code, Combiner::Sum, place, toResidues, terms);
}

//===----------------------------------------------------------------------===//
// Places
//===----------------------------------------------------------------------===//

Ptr LaneCode::freshScratch(Type element, int64_t count) {
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPoint(rowLoop);
  Ptr space = code.scratch(element, count);
  code.clear(space, code.integer(count * element.getIntOrFloatBitWidth() / 8));
  return space;
}

Expr LaneCode::forDataOf(Value row, int64_t number,
                         function_ref<Expr(Expr)> find) {
  if (!alike)
    return find(inLane(row, number));
  if (isa<tree::ExampleType>(row.getType()))
    return find(copy + number);
  llvm::SaveAndRestore shifted(
      code.nodeShift, code.array(ESPALIER_FRAME(nodeShift)).row(copy + number));
  return find(element(row));
}

LaneCode::Places LaneCode::placesOf(Value value,
                                    function_ref<View(int64_t)> ofLane) {
  Places places;
  for (int64_t i = 0; i < lanes; ++i) {
    View view = ofLane(i);
    places.bases.push_back(view.base);
    if (i == 0)
      places.offsets = offsetsOf(value.getType(), view.strides);
  }
  return places;
}

LaneCode::Places LaneCode::placesIn(Value buffer, Value row, Value value) {
  const BufferLayout &layout = code.workspace.layoutOf(buffer);
  const SmallVector<int64_t> &strides = layout.strides;
  if (whole && row == step.getRow() &&
      layout.rowBytes * 8 ==
          storedType(value.getType()).getIntOrFloatBitWidth())
    return {{code.rowOf(buffer, inLane(row, 0))}, {0}};
  if (!alike)
    return placesOf(value, [&](int64_t i) {
      return View{code.rowOf(buffer, inLane(row, i)), strides};
    });
  Expr first = element(row) * code.count(ESPALIER_FRAME(numCopies)) + copy;
  // The runtime reads and writes an example's elements together.
  if (exportOf(buffer) && isTensor(value))
    return placesOf(value, [&](int64_t i) {
      return View{code.rowOf(buffer, first + i), strides};
    });
  Places places = {{code.rowOf(buffer, first)},
                   offsetsOf(value.getType(), strides)};
  for (int64_t &offset : places.offsets)
    offset *= lanes;
  return places;
}

//===----------------------------------------------------------------------===//
// Reads
//===----------------------------------------------------------------------===//

/// Nothing in a step writes what it reads, so the loads can wait.
void LaneCode::read(Value result, const View &view) {
  Type type = result.getType();
  if (!isTensor(result)) {
    values[result] = {loadScalar(view.base, type)};
    return;
  }
  lazy[result] = [base = view.base, offsets = offsetsOf(type, view.strides)](
                     int64_t flat) { return (base + offsets[flat]).load(); };
}

void LaneCode::read(Value result, const Places &places) {
  Exprs elements;
  Ptr base = places.bases.front();
  if (places.bases.size() == 1)
    for (int64_t offset : places.offsets)
      elements.push_back((base + offset).load(lanes));
  else
    forPieces(base.element, places.offsets, [&](int64_t first, int64_t count) {
      elements.append(
          toElements(llvm::map_to_vector(places.bases, [&](Ptr own) {
            return (own + places.offsets[first]).load(count);
          })));
    });
  if (result.getType().isInteger(1))
    elements.front() = elements.front() != 0;
  values[result] = elements;
}

bool LaneCode::readGathered(Operation *op) {
  Value row = op->getOperand(0), result = op->getResult(0);
  auto field = dyn_cast<tree::FieldOp>(op);
  int column = code.layout.columnOf(
      field ? field.getDatumAttr() : cast<tree::HasOp>(op).getDatumAttr());
  auto hasIt = [&](const ConstructorDecl &constructor) {
    return std::ranges::count(constructor.fields, column, &FieldDecl::column);
  };
  Type type = result.getType();
  bool everywhere = isa<tree::ExampleType>(row.getType()) ||
                    (isa<tree::NodeType>(row.getType()) &&
                     llvm::all_of(code.layout.schema.constructors, hasIt));
  if (!alike || !varies(result) || !everywhere ||
      (field && (field.getHeld() || type.isInteger(1))))
    return false;
  Ptr place =
      code.buffer(code.workspace.gatheredBy(op, column), storedType(type)) +
      (element(row) * code.count(ESPALIER_FRAME(numCopies)) + copy) *
          elementsOf(type);
  read(result,
       Places{{place},
              offsetsOf(RankedTensorType::get(elementsOf(type), place.element),
                        lanes)});
  return true;
}

void LaneCode::emitField(tree::FieldOp op) {
  SmallVector<int64_t> strides = rowMajor(shapeOf(op.getType()));
  if (!varies(op))
    return read(op,
                View{fieldAddress(code, op, element(op.getRow())), strides});
  read(op, placesOf(op, [&](int64_t i) {
         View view = {{}, strides};
         forDataOf(op.getRow(), i, [&](Expr row) {
           return (view.base = fieldAddress(code, op, row)).address;
         });
         return view;
       }));
}

void LaneCode::emitParam(tree::ParamOp op) {
  auto ofLane = [&](int64_t i) {
    return viewOf(code, op, [&](Value index) { return inLane(index, i); });
  };
  if (varies(op))
    read(op, placesOf(op, ofLane));
  else
    read(op, ofLane(0));
}

void LaneCode::emitLoad(batch::LoadOp op) {
  Value buffer = op.getBuffer();
  if (varies(op))
    return read(op, placesIn(buffer, op.getRow(), op));
  read(op, View{code.rowOf(buffer, element(op.getRow())),
                code.workspace.layoutOf(buffer).strides});
}

//===----------------------------------------------------------------------===//
// Writes
//===----------------------------------------------------------------------===//

/// The lanes write one after another, so their places may be the same. Those
/// that are not among `which` write to scratch space, which spares a branch.
void LaneCode::writeApart(Value value, Places places, Expr which,
                          PieceWriter put) {
  Type stored = places.bases.front().element;
  if (which) {
    Expr bits = bitsOfLanes(which),
         spare = code.scratch(stored, places.offsets.back() + 1).address;
    for (auto [i, base] : llvm::enumerate(places.bases))
      base.address =
          select((bits & (int64_t{1} << i)) != 0, base.address, spare);
  }
  forPieces(stored, places.offsets, [&](int64_t first, int64_t count) {
    Exprs pieces = toLanes(
        llvm::map_to_vector(llvm::seq(first, first + count), [&](int64_t i) {
          return asStored(vectorOf(value, i), stored);
        }));
    for (auto [base, piece] : llvm::zip_equal(places.bases, pieces))
      put(base + places.offsets[first], piece);
  });
}

void LaneCode::emitStore(batch::StoreOp op) {
  Value value = op.getValue();
  Places places = placesIn(op.getBuffer(), op.getRow(), value);
  if (places.bases.size() > 1)
    return writeApart(value, places, mask,
                      [](Ptr place, Expr piece) { place.store(piece); });
  for (auto [i, offset] : llvm::enumerate(places.offsets)) {
    Ptr place = places.bases.front() + offset;
    Expr stored =
        asStored(vectorOf(value, static_cast<int64_t>(i)), place.element);
    place.store(mask ? select(mask, stored, place.load(lanes)) : stored);
  }
}

/// To places whose lanes lie side by side.
void LaneCode::addTo(const Places &places, Value value, Expr toResidues) {
  for (auto [i, offset] : llvm::enumerate(places.offsets)) {
    Ptr place = places.bases.front() + offset;
    Expr terms = vectorOf(value, static_cast<int64_t>(i));
    addStored(code, place, toResidues,
              asStored(mask ? zeroUnless(mask, terms) : terms, place.element));
  }
}

/// A loop over the active lanes, which alone may claim a table's row or touch a
/// residue.
void LaneCode::addLaneByLane(batch::AddOp op, Expr toResidues) {
  Value value = op.getValue();
  int64_t size = elementsOf(value.getType());
  Ptr terms = code.scratch(storedType(value.getType()), lanes * size);
  SmallVector<int64_t> strides = rowMajor(shapeOf(value.getType()));
  if (size == 1)
    terms.store(asStored(vectorOf(value), terms.element));
  else
    writeApart(
        value,
        placesOf(value,
                 [&](int64_t i) { return View{terms + i * size, strides}; }),
        {}, [](Ptr place, Expr piece) { place.store(piece); });
  DenseMap<Value, Ptr> lists;
  for (Value operand : op->getOperands().drop_front(2))
    if (varies(operand)) {
      Ptr list = lists[operand] = code.scratch(code.getI64Type(), lanes);
      for (int64_t i = 0; i < lanes; ++i)
        (list + i).store(inLane(operand, i));
    }

  Expr bits = bitsOfLanes(active());
  code.fold(
      code.integer(0), bits.apply<math::CtPopOp>(), code.integer(1), bits,
      [&](Expr, const Exprs &left) {
        Expr i = left[0].apply<math::CountTrailingZerosOp>();
        auto scalar = [&](Value operand) {
          return varies(operand) ? (lists.at(operand) + i).load()
                                 : element(operand);
        };
        View target = targetOf(code, op, scalar,
                               std::bind_front(&FrameCode::gradientRow, &code));
        SmallVector<int64_t> offsets =
            offsetsOf(value.getType(), target.strides);
        forPieces(terms.element, offsets, [&](int64_t first, int64_t count) {
          addStored(code, target.base + offsets[first], toResidues,
                    (terms + i * size + first).load(count));
        });
        return Exprs{left[0] & (left[0] - 1)};
      });
}

/// Adds each element's lanes to the target, and leaves them zero.
void LaneCode::settle(const Pending &pending) {
  Type real = code.machine.real;
  auto define = [&](FrameCode &shared) {
    Ptr to{shared.argument(0), real}, from{shared.argument(1), real};
    Expr distance = drifts(Combiner::Sum, real) ? shared.argument(2) : Expr();
    auto sumUp = [&](Expr begin, Expr end, int64_t count) {
      shared.loop(begin, end, shared.integer(count), [&](Expr first) {
        auto parts = llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
          Ptr place = from + (first + i) * lanes;
          Expr part = place.load(lanes);
          place.store(like(part, 0));
          return part;
        });
        addAt(shared, Combiner::Sum, to + first, distance,
              count > 1 ? sumsOfLanes(parts)
                        : combineLanes(shared, Combiner::Sum, parts.front()));
      });
    };
    Expr size = shared.argument(3), whole = size & -blockOf(real);
    sumUp(shared.integer(0), whole, blockOf(real));
    sumUp(whole, size, 1);
  };
  Ptr target{pending.target.load(), real};
  for (int64_t first = 0, count = 0; first < std::ssize(pending.offsets);
       first += count) {
    count = runFrom(pending.offsets, first);
    code.callShared("sum_lanes_" + std::to_string(lanes),
                    {(target + pending.offsets[first]).address,
                     (pending.sums + first * lanes).address, pending.toResidues,
                     code.integer(count)},
                    define);
  }
  pending.count.store(code.integer(0));
}

/// The lanes keep sums of their own for as long as the place stays the same.
void LaneCode::addToOnePlace(batch::AddOp op, Expr toResidues) {
  Value value = op.getValue();
  auto findTarget = [&] {
    return targetOf(
        code, op, [&](Value operand) { return element(operand); },
        std::bind_front(&FrameCode::gradientRow, &code));
  };
  if (value.getType().isInteger(1))
    return addAt(code, Combiner::Sum, findTarget().base, {},
                 bitsOfLanes(active() & vectorOf(value)) != 0);

  // The forms of a step with masks and without them share their sums.
  auto [place, isNew] = pendings.try_emplace(op);
  Pending &pending = place->second;
  if (isNew)
    pending = {
        freshScratch(code.machine.real, lanes * elementsOf(value.getType())),
        freshScratch(code.getI64Type(), 1).as(code.pointerType()),
        freshScratch(code.getI64Type(), 1), before(rowLoop, [&] {
          return toResidues ? distanceToResidues(code, op) : code.integer(0);
        })};
  auto makeRoomFor = [&](Expr terms) {
    View target = findTarget();
    pending.offsets = offsetsOf(value.getType(), target.strides);
    Expr count = pending.count.load(),
         moved = pending.target.as(code.getI64Type()).load() !=
                 target.base.number();
    code.when((count != 0) & (moved | (count >= mostPendingTerms)),
              [&] { settle(pending); });
    pending.target.store(target.base.address);
    pending.count.store(pending.count.load() + terms);
    return terms;
  };
  // A call within the loop over copies would cost it its registers.
  bool isAhead = alike && !batch::isTable(op.getBuffer()) &&
                 !op->getParentOfType<tree::ReduceOp>() &&
                 areHoisted(op->getOperands().drop_front());
  if (!isAhead)
    makeRoomFor(code.integer(1));
  else if (isNew)
    before(copyLoop, [&] {
      return makeRoomFor(
          quotient(code.count(ESPALIER_FRAME(numCopies)), lanes));
    });
  Expr which = active();
  for (int64_t i = 0; i < std::ssize(pending.offsets); ++i) {
    Ptr sum = pending.sums + i * lanes;
    sum.store(plusElement(sum.load(lanes), value, i, which));
  }
}

void LaneCode::emitAdd(batch::AddOp op) {
  Value value = op.getValue(), row = op.getRow();
  Expr toResidues = distanceToResidues(code, op);
  bool toCopies = alike && row && batch::belongsToExample(row.getType());
  if (!toCopies && llvm::none_of(op->getOperands().drop_front(2),
                                 [&](Value place) { return varies(place); })) {
    // Lanes that only repeat another must not claim a table's row.
    if (batch::isTable(op.getBuffer()))
      return code.when(bitsOfLanes(active()) != 0,
                       [&] { addToOnePlace(op, toResidues); });
    return addToOnePlace(op, toResidues);
  }
  if (!row || !op.getIndices().empty())
    return addLaneByLane(op, toResidues);

  Places places = placesIn(op.getBuffer(), row, value);
  auto add = [&](bool isLong) {
    if (places.bases.size() == 1)
      addTo(places, value, isLong ? toResidues : Expr());
    else if (isLong)
      addLaneByLane(op, toResidues);
    else
      writeApart(value, places, active(), [&](Ptr place, Expr piece) {
        addStored(code, place, {}, piece);
      });
    return Exprs();
  };
  if (toResidues)
    code.branch(toResidues != 0, {}, add);
  else
    add(false);
}

} // namespace espalier::cpu
