// The ops, branches and loops of a step that runs over a tile of positions.

#include "PositionCode.h"

#include "Codegen/Dropout.h"
#include "Codegen/ScalarParts.h"
#include "Codegen/Structure.h"
#include "Codegen/Totals.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

using namespace mlir;

namespace espalier::cpu {

using batch::elementsOf;

/// So many elements with one divisor are multiplied by its reciprocal.
static constexpr int64_t leastSharedDivisions = 4;

PositionCode::PositionCode(FrameCode &code, batch::RowsOp step)
    : code(code), step(step), lanes(blockLanes(code.machine)),
      mostPositions(mostPositionsOf(step->getParentOfType<batch::ProgramOp>(),
                                    code.machine)),
      numCopies(code.count(ESPALIER_FRAME(numCopies))) {
  step.walk([&](batch::LoadOp load) {
    if (batch::hasCopies(load.getBuffer()))
      varies.add(load.getBuffer());
  });
  varies.follow(step.getBody().front());
}

Expr PositionCode::emit() {
  code.loop(code.begin(), code.end(), [&](Expr place) {
    scalars[step.getRow()] = code.rowAt(place);
    emitBlock(step.getBody().front());
  });
  return code.multiplyAddsCounted() * numCopies;
}

//===----------------------------------------------------------------------===//
// What is kept in memory
//===----------------------------------------------------------------------===//

/// About how often each element of a value is needed.
double PositionCode::visitsOf(Value value) const {
  double visits = 0;
  auto size = static_cast<double>(elementsOf(value.getType()));
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    double own = static_cast<double>(tree::visitsOf(use)) / size;
    if (user->getNumResults() == 1 && !isa<tree::Reduction>(user)) {
      Value result = user->getResult(0);
      if (isa<tree::Indexing>(user) || user->hasTrait<OpTrait::Elementwise>())
        own = static_cast<double>(elementsOf(result.getType())) / size;
      if (isa<tree::BroadcastOp, tree::ReshapeOp, tree::SliceOp>(user))
        own *= visitsOf(result);
    }
    // A loop over members or over blocks would come back to it.
    if (user->getParentOfType<tree::ReduceOp>() !=
            value.getDefiningOp()->getParentOfType<tree::ReduceOp>() ||
        (!varies(value) && varies.touches(user)))
      own *= costs::mostRepeatedInTile;
    visits += own;
  }
  return visits;
}

/// Whether an op's loops can be those of the only write of its result.
bool PositionCode::canWait(Value value) const {
  if (!value.hasOneUse() || isScalar(value))
    return false;
  OpOperand &use = *value.use_begin();
  Operation *user = use.getOwner();
  if (isa<batch::AddOp>(user))
    return use.getOperandNumber() == 0 && varies(value) &&
           user->getParentOfType<tree::ReduceOp>() ==
               value.getDefiningOp()->getParentOfType<tree::ReduceOp>();
  if (user->getBlock() != value.getParentBlock())
    return false;
  if (auto choice = dyn_cast<arith::SelectOp>(user))
    return isScalar(choice.getCondition()) && varies(value);
  if (isa<tree::YieldOp>(user))
    return varies(value) ==
           varies(user->getParentOp()->getResult(use.getOperandNumber()));
  return isa<tree::ConcatOp>(user) &&
         varies(value) == varies(user->getResult(0));
}

Expr PositionCode::atAnyPosition(function_ref<Expr()> test) {
  Type bits = lanesOf(code.getIntegerType(8 * code.machine.realBytes), lanes);
  Expr some = foldBlocks(constant(code, bits, 0), [&](const Exprs &soFar) {
    return Exprs{soFar[0] | test().convert<arith::ExtSIOp>(bits)};
  })[0];
  return (some != 0).convert<LLVM::BitcastOp>(code.getIntegerType(lanes)) != 0;
}

/// Multiplies a tensor by the reciprocal of a number, unless that is out of
/// range somewhere in the tile.
void PositionCode::emitQuotient(Value result, Value dividend, Value divisor) {
  Type real = code.machine.real;
  Point only(tree::shapeOf(divisor.getType()).size());
  Place reciprocals = allocate(real, /*varying=*/true),
        place = placeFor(result);
  Expr divides = atAnyPosition([&] {
    Expr reciprocal = 1 / element(divisor, only);
    put({reciprocals}, {}, reciprocal);
    Expr lost = (reciprocal == 0) | (magnitude(reciprocal) == HUGE_VAL);
    return mask ? lost & activeLanes() : lost;
  });
  code.branch(divides, {}, [&](bool taken) {
    forBlocks(/*varying=*/true, [&] {
      Expr by = taken ? element(divisor, only) : load(reciprocals, {}, real);
      forPoints(tree::shapeOf(result.getType()),
                taken ? 1 : unrolledPointsOf(dividend),
                [&](const Point &point) {
                  Expr x = element(dividend, point, /*wide=*/true);
                  put({place}, point, taken ? x / by : x * by);
                });
    });
    return Exprs();
  });
  define(result, place);
}

/// Computes only the side that all positions take.
void PositionCode::emitChoice(arith::SelectOp op) {
  Place place = placeFor(op);
  code.branch(element(op.getCondition()), {}, [&](bool taken) {
    write(taken ? op.getTrueValue() : op.getFalseValue(), {place});
    return Exprs();
  });
  define(op, place);
}

void PositionCode::emitElementwise(Operation *op) {
  Value result = op->getResult(0);
  if (auto choice = dyn_cast<arith::SelectOp>(op);
      choice &&
      (isPending(choice.getTrueValue()) || isPending(choice.getFalseValue())))
    return emitChoice(choice);
  if (auto quotient = dyn_cast<arith::DivFOp>(op);
      quotient && elementsOf(result.getType()) >= leastSharedDivisions)
    if (auto all = quotient.getRhs().getDefiningOp<tree::BroadcastOp>();
        all && varies(all) && elementsOf(all.getInput().getType()) == 1)
      return emitQuotient(result, quotient.getLhs(), all->getOperand(0));
  if (isScalar(result)) {
    inScope([&] { scalars[result] = compute(op, {}); });
    return;
  }
  bool moves = isa<tree::Indexing>(op);
  int64_t cost = moves                ? 0
                 : tree::isCostly(op) ? costs::functionInstructions
                                      : 1;
  for (Value operand : op->getOperands())
    cost += costOf(operand);
  lazy[result] = cost;
  if (moves)
    return;
  double visits = visitsOf(result);
  if (visits > 2 || (visits > 1 && cost > costs::mostRepeatedInTile))
    keep(result);
}

//===----------------------------------------------------------------------===//
// Ops that take one lane at a time
//===----------------------------------------------------------------------===//

void PositionCode::emitScalarCode(tree::ScalarImplementation op) {
  DenseMap<Value, Place> operands;
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor))
    operands[operand] = keep(operand);
  Value result = op->getResult(0);
  Place place = placeFor(result);
  Room room = {code.scratch(code.machine.real, op.getRoom(code.machine.lanes)),
               code.machine.lanes};
  forLanes(varies(result), [&] {
    DenseMap<Value, Expr> own;
    for (Value operand : op->getOperands())
      if (!isTensor(operand))
        own[operand] = element(operand);
    computeParts(code, op, viewOf(place), room, code.integer(0), 1,
                 [&](Value operand, ArrayRef<Expr> indices) {
                   return isTensor(operand)
                              ? viewOf(operands.at(operand)).at(indices).load()
                              : own.at(operand);
                 });
  });
  define(result, place);
}

/// An argmax, or a mask of dropout.
void PositionCode::emitByLane(Operation *op) {
  Value result = op->getResult(0), input = op->getOperand(0);
  auto dropout = dyn_cast<tree::DropoutMaskOp>(op);
  Place source = dropout ? Place() : keep(input), place = placeFor(result);
  forLanes(varies(result), [&] {
    if (!dropout) {
      View view = viewOf(source);
      return put({place}, {},
                 argMax(code, code.integer(1),
                        code.integer(elementsOf(input.getType())),
                        view.base.load(),
                        [&](Expr i) { return view.at(i).load(); }));
    }
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return element(operand); });
    Expr copy = place.step ? cursor.block + numberOf(cursor.lane) : Expr();
    Ptr first = viewOf(place).base;
    code.repeat(elementsOf(result.getType()), [&](Expr i) {
      (first + i * (place.step ? lanes : 1))
          .store(dropoutMask(code, dropout, operands,
                             i.convert<arith::TruncIOp>(code.getI32Type()),
                             copy));
    });
  });
  define(result, place);
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

void PositionCode::yieldTo(OpOperand &use, const Sink &sink) {
  if (!fulfilled.contains(&use) && !use.get().getDefiningOp<tree::UnreadOp>())
    write(use.get(), sink);
}

/// The first side writes all lanes of the results, and the second its own.
void PositionCode::emitMaskedSide(scf::IfOp op, bool taken) {
  Block *block = taken ? op.thenBlock() : op.elseBlock();
  if (!block ||
      (block->without_terminator().empty() && op.getResults().empty()))
    return;
  Place own = allocate(code.getI1Type(), /*varying=*/true);
  Expr any = atAnyPosition([&] {
    Expr holds = element(op.getCondition());
    holds = taken ? holds : holds == 0;
    holds = mask ? holds & activeLanes() : holds;
    put({own}, {}, holds);
    return holds;
  });
  llvm::SaveAndRestore narrowed(mask, std::optional(own));
  code.when(any, [&] {
    emitBlock(*block);
    for (auto [use, result] :
         llvm::zip_equal(block->back().getOpOperands(), op.getResults()))
      yieldTo(use, {.to = places.at(result), .masked = !taken});
  });
}

void PositionCode::emitIf(scf::IfOp op) {
  SmallVector<Type> types;
  for (Value result : op.getResults())
    if (isScalar(result))
      types.push_back(loweredType(result.getType()));
    else
      places[result] = placeFor(result);
  if (varies(op.getCondition())) {
    emitMaskedSide(op, /*taken=*/true);
    emitMaskedSide(op, /*taken=*/false);
    return;
  }
  Exprs found = code.branch(element(op.getCondition()), types, [&](bool taken) {
    Block *block = taken ? op.thenBlock() : op.elseBlock();
    Exprs yielded;
    if (!block)
      return yielded;
    emitBlock(*block);
    for (auto [use, result] :
         llvm::zip_equal(block->back().getOpOperands(), op.getResults()))
      if (isScalar(result))
        yielded.push_back(element(use.get()));
      else
        yieldTo(use, {places.at(result)});
    return yielded;
  });
  for (const Expr *next = found.begin(); Value result : op.getResults())
    if (isScalar(result))
      scalars[result] = *next++;
}

void PositionCode::emitLoop(tree::ReduceOp op) {
  Block &body = op.getBody().front();
  Exprs start;
  SmallVector<Sink> sinks(op.getNumResults());
  for (auto [result, sink] : llvm::zip_equal(op.getResults(), sinks)) {
    tree::Combiner combiner = op.getCombiner(result.getResultNumber());
    Type type = result.getType();
    Exprs empty = emptyTotal(code, combiner, type);
    if (isScalar(result)) {
      start.append(empty);
      continue;
    }
    // Room for the residues follows the totals.
    bool isLong = drifts(combiner, type);
    Place total = isLong ? allocate(type, varies(result)) : placeFor(result);
    sink = {total, total, combiner};
    fill(total, type, empty[0]);
    if (isLong) {
      Place residues = allocate(type, varies(result));
      fill(residues, type, empty[1]);
      sink.toResidues = (residues.base.number() - total.base.number()) /
                        code.machine.realBytes;
    }
    places[result] = total;
  }

  Members set = membersOf(code, op, op.getSet(), element(op.getNode()),
                          op.getFieldAttr());
  Exprs totals = code.fold(
      set.begin, set.end, code.integer(1), start,
      [&](Expr edge, ArrayRef<Expr> soFar) {
        scalars[op.getMember()] = set.at(edge);
        scalars[op.getEdge()] = edge;
        emitBlock(body);
        Exprs next;
        for (auto [value, result, sink] :
             llvm::zip_equal(body.back().getOperands(), op.getResults(), sinks))
          if (isScalar(result))
            next.append(withTerm(code, op.getCombiner(result.getResultNumber()),
                                 soFar.drop_front(next.size()),
                                 element(value)));
          else
            write(value, sink);
        return next;
      });
  for (const Expr *next = totals.begin(); Value result : op.getResults())
    if (isScalar(result))
      scalars[result] = *std::exchange(next, next + totalSize);
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

void PositionCode::emitOp(Operation *op) {
  if (isa<tree::LetterOp>(op) || (isa<tree::HasOp>(op) && varies.touches(op)))
    return emitEntryTest(op);
  TypeSwitch<Operation *>(op)
      .Case<arith::ConstantOp, tree::UnreadOp, scf::YieldOp, tree::YieldOp>(
          [](auto) {})
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Case([&](tree::ReduceOp loop) { emitLoop(loop); })
      .Case<tree::Reduction, tree::ConcatOp>([&](auto) {
        if (!canWait(op->getResult(0)) && !fuseIntoUse(op))
          keep(op->getResult(0));
      })
      .Case([&](tree::IndexOp index) { emitIndex(index); })
      .Case([&](tree::Indexing) { emitElementwise(op); })
      .Case([&](tree::ScalarImplementation scalar) { emitScalarCode(scalar); })
      .Case<tree::ArgMaxOp, tree::DropoutMaskOp>([&](auto) { emitByLane(op); })
      .Case([&](tree::PositionOp position) { lazy[position] = 1; })
      .Case([&](tree::FieldOp field) { emitField(field); })
      .Case([&](tree::ParamOp param) { emitParam(param); })
      .Case([&](batch::LoadOp load) { emitLoad(load); })
      .Case([&](batch::StoreOp store) { emitStore(store); })
      .Case([&](batch::AddOp add) { emitAdd(add); })
      .Default([&](Operation *) {
        if (op->hasTrait<OpTrait::Elementwise>())
          return emitElementwise(op);
        Expr found = structure(
            code, op, llvm::map_to_vector(op->getOperands(), [&](Value row) {
              return element(row);
            }));
        scalars[op->getResult(0)] = found;
      });
}

void PositionCode::emitBlock(Block &block) {
  llvm::SaveAndRestore entered(emitting, &block);
  Location outer = code.getLoc();
  for (Operation &op : block) {
    code.setLoc(op.getLoc());
    emitOp(&op);
  }
  code.setLoc(outer);
}

} // namespace espalier::cpu
