// Row-wise steps: branches, loops over sets, memory and reductions.

#include "Codegen/ScalarParts.h"
#include "Codegen/Structure.h"
#include "Codegen/Totals.h"
#include "Fusion.h"
#include "Lanes/LaneCode.h"
#include "LargeRows.h"
#include "LongSums.h"
#include "Positions/PositionCode.h"
#include "Steps.h"
#include "Tensors.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

namespace {

class RowCode {
public:
  RowCode(FrameCode &code, RowRuns &rowRuns)
      : code(code), rowRuns(rowRuns), tensors(code) {}
  void emitRow(batch::RowsOp op, Expr row);

private:
  using Writes = SmallVector<Write>;

  void emitBlock(Block &block, Writes writes);
  void emitOp(Operation *op, Writes &writes);
  void emitIf(scf::IfOp op);
  void emitLoop(tree::ReduceOp op);
  void emitArgMax(tree::ArgMaxOp op);
  void emitScalarCode(tree::ScalarImplementation op);

  View rowView(Value buffer, Value row);
  View viewOfLoad(batch::LoadOp load);
  std::optional<ArrayRef<int64_t>> stridesOfReads(OpResult result);
  View placeFor(Value result);
  View placeToKeep(Value value);
  void read(Value result, const View &view);
  void emitStore(batch::StoreOp op, Writes &writes);
  void emitAdd(batch::AddOp op, Writes &writes);
  Exprs scalarsOf(ValueRange values);

  FrameCode &code;
  RowRuns &rowRuns;
  Tensors tensors;
  std::function<Expr(Value)> scalarOf =
      std::bind_front(&Tensors::scalar, &tensors);
  DenseSet<Operation *> storedInPlace;
  /// Those that follow the writes of the open blocks.
  SmallVector<Carry> carries;
};

} // namespace

Exprs RowCode::scalarsOf(ValueRange values) {
  Exprs scalars;
  for (Value value : values)
    if (!isTensor(value))
      scalars.push_back(tensors.scalar(value));
  return scalars;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

View RowCode::rowView(Value buffer, Value row) {
  return {code.rowOf(buffer, tensors.scalar(row)),
          code.workspace.layoutOf(buffer).strides};
}

View RowCode::viewOfLoad(batch::LoadOp load) {
  Value buffer = load.getBuffer();
  return {contentsOf(code, buffer, tensors.scalar(load.getRow())),
          code.workspace.layoutOf(buffer).strides};
}

/// Memory for the result of a branch or a loop: the buffer that it is stored in
/// anyway, if there is one, and otherwise scratch space.
View RowCode::placeFor(Value result) {
  batch::StoreOp store = storeOf(result);
  if (!store || !code.machine.fuse)
    return tensors.allocate(result.getType());
  storedInPlace.insert(store);
  return rowView(store.getBuffer(), store.getRow());
}

/// The same for a value that several loops read, so it must lie as they want.
View RowCode::placeToKeep(Value value) {
  batch::StoreOp store = storeOf(value);
  return store && code.workspace.layoutOf(store.getBuffer()).strides ==
                      code.machine.stridesFor(shapeOf(value.getType()))
             ? placeFor(value)
             : tensors.allocate(value.getType());
}

void RowCode::read(Value result, const View &view) {
  if (isTensor(result))
    tensors.define(result, view);
  else
    tensors.define(result, loadScalar(view.base, result.getType()));
}

/// Nothing in a step reads what it writes, so tensors can wait for the end of
/// their block and share its loops.
void RowCode::emitStore(batch::StoreOp op, Writes &writes) {
  if (storedInPlace.contains(op) || isForwarded(code.workspace, op))
    return;
  Value value = op.getValue();
  View target = rowView(op.getBuffer(), op.getRow());
  if (isTensor(value))
    writes.push_back({value, target});
  else
    storeScalar(target.base, value.getType(), tensors.scalar(value));
}

void RowCode::emitAdd(batch::AddOp op, Writes &writes) {
  std::optional<View> lasting = rowRuns.targetOf(op);
  View target = lasting
                    ? *lasting
                    : targetOf(code, op, scalarOf,
                               std::bind_front(&FrameCode::gradientRow, &code));
  Write sum{op.getValue(), target, tree::Combiner::Sum};
  Expr toResidues = lasting ? Expr() : distanceToResidues(code, op);
  if (!isTensor(sum.value))
    return addAt(code, tree::Combiner::Sum, sum.target.base, toResidues,
                 tensors.scalar(sum.value));
  if (op.getRow())
    sum.added = addedFlagOf(code, op.getBuffer(), tensors.scalar(op.getRow()));
  if (toResidues)
    carries.push_back(divert(code, sum, toResidues));
  writes.push_back(sum);
}

//===----------------------------------------------------------------------===//
// Branches and loops, which pass scalars in registers and tensors in scratch
//===----------------------------------------------------------------------===//

/// The strides of a branch's result, if both sides only read it from buffers
/// that lie alike. Then an address can stand for a copy.
std::optional<ArrayRef<int64_t>> RowCode::stridesOfReads(OpResult result) {
  SmallVector<ArrayRef<int64_t>, 2> strides;
  for (Region &side : result.getOwner()->getRegions())
    if (auto load = side.front()
                        .back()
                        .getOperand(result.getResultNumber())
                        .getDefiningOp<batch::LoadOp>())
      strides.push_back(code.workspace.layoutOf(load.getBuffer()).strides);
  if (!code.machine.fuse || strides.size() < 2 || strides[0] != strides[1])
    return std::nullopt;
  return strides[0];
}

void RowCode::emitIf(scf::IfOp op) {
  SmallVector<OpResult> passed, copied;
  SmallVector<Type> types;
  for (OpResult result : op.getResults()) {
    if (isTensor(result) && !stridesOfReads(result)) {
      tensors.define(result, placeFor(result));
      copied.push_back(result);
      continue;
    }
    passed.push_back(result);
    types.push_back(isTensor(result) ? code.pointerType()
                                     : loweredType(result.getType()));
  }

  Exprs results =
      code.branch(tensors.scalar(op.getCondition()), types, [&](bool taken) {
        Block *block = taken ? op.thenBlock() : op.elseBlock();
        if (!block)
          return Exprs();
        auto yielded = [&](OpResult result) {
          return block->back().getOperand(result.getResultNumber());
        };
        Writes writes;
        for (OpResult result : copied)
          if (!yielded(result).getDefiningOp<tree::UnreadOp>())
            writes.push_back({yielded(result), tensors.keep(result)});
        emitBlock(*block, writes);
        Exprs own;
        for (Value value : llvm::map_range(passed, yielded))
          own.push_back(isTensor(value)
                            ? viewOfLoad(value.getDefiningOp<batch::LoadOp>())
                                  .base.address
                            : tensors.scalar(value));
        return own;
      });
  for (auto [result, own] : llvm::zip_equal(passed, results))
    if (std::optional<ArrayRef<int64_t>> strides =
            isTensor(result) ? stridesOfReads(result) : std::nullopt)
      tensors.define(result,
                     View{{own, code.machine.real}, llvm::to_vector(*strides)});
    else
      tensors.define(result, own);
}

void RowCode::emitLoop(tree::ReduceOp op) {
  Block &body = op.getBody().front();
  Writes writes;
  Exprs start;
  SmallVector<OpResult> scalarResults;
  for (OpResult result : op.getResults()) {
    tree::Combiner combiner = op.getCombiner(result.getResultNumber());
    Type type = result.getType();
    if (!isTensor(result)) {
      start.append(emptyTotal(code, combiner, type));
      scalarResults.push_back(result);
      continue;
    }
    View total = placeFor(result);
    tensors.fill(total, shapeOf(type), tree::startOf(combiner));
    tensors.define(result, total);
    writes.push_back(
        {body.back().getOperand(result.getResultNumber()), total, combiner});
  }

  Members set = membersOf(code, op, op.getSet(), tensors.scalar(op.getNode()),
                          op.getFieldAttr());
  MemberRuns runs(code, tensors, writes, set.end - set.begin);
  Exprs totals = code.fold(
      set.begin, set.end, code.integer(1), start,
      [&](Expr edge, ArrayRef<Expr> soFar) {
        tensors.define(op.getMember(), set.at(edge));
        tensors.define(op.getEdge(), edge);
        emitBlock(body, writes);
        runs.afterMember(edge - set.begin);
        Exprs next;
        for (OpResult result : scalarResults) {
          unsigned number = result.getResultNumber();
          next.append(withTerm(code, op.getCombiner(number),
                               soFar.drop_front(next.size()),
                               tensors.scalar(body.back().getOperand(number))));
        }
        return next;
      });
  runs.afterLoop();
  for (auto [i, result] : llvm::enumerate(scalarResults))
    tensors.define(result, totals[i * totalSize]);
}

void RowCode::emitArgMax(tree::ArgMaxOp op) {
  Ptr input = tensors.keep(op.getInput()).base;
  Expr size = code.integer(op.getInput().getType().getNumElements());
  tensors.define(op, argMax(code, code.integer(1), size, input.load(),
                            [&](Expr i) { return (input + i).load(); }));
}

void RowCode::emitScalarCode(tree::ScalarImplementation op) {
  for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor))
    tensors.keep(operand);
  Value result = op->getResult(0);
  View view = tensors.allocate(result.getType());
  int64_t lanes = code.machine.fuse ? code.machine.lanes : 1;
  Room room = {code.scratch(code.machine.real, op.getRoom(lanes)), lanes};
  computeParts(code, op, view, room, code.integer(0), 1,
               [&](Value operand, ArrayRef<Expr> indices) {
                 return isTensor(operand)
                            ? tensors.keep(operand).at(indices).load()
                            : tensors.scalar(operand);
               });
  read(result, view);
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

void RowCode::emitOp(Operation *op, Writes &writes) {
  if (isLazy(op))
    return tensors.defineLazy(op);
  TypeSwitch<Operation *>(op)
      .Case<arith::ConstantOp, scf::YieldOp, tree::YieldOp>([](auto) {})
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Case([&](tree::ReduceOp loop) { emitLoop(loop); })
      .Case([&](tree::Reduction reduction) { tensors.reduce(reduction); })
      .Case([&](tree::ScalarImplementation scalar) { emitScalarCode(scalar); })
      .Case([&](tree::ArgMaxOp argmax) { emitArgMax(argmax); })
      .Case([&](tree::ReshapeOp reshape) {
        tensors.define(reshape,
                       tensors.reshaped(reshape.getInput(), reshape.getType()));
      })
      .Case([&](tree::UnreadOp unread) {
        if (isTensor(unread))
          tensors.define(unread, tensors.allocate(unread.getType()));
        else
          tensors.define(unread,
                         constant(code, loweredType(unread.getType()), 0));
      })
      .Case([&](tree::FieldOp field) {
        read(field, {fieldAddress(code, field, tensors.scalar(field.getRow())),
                     rowMajor(shapeOf(field.getType()))});
      })
      .Case([&](tree::ParamOp param) {
        read(param, viewOf(code, param, scalarOf));
      })
      .Case([&](batch::LoadOp load) { read(load, viewOfLoad(load)); })
      .Case([&](batch::StoreOp store) { emitStore(store, writes); })
      .Case([&](batch::AddOp add) { emitAdd(add, writes); })
      .Default([&](Operation *) {
        Expr result = structure(code, op, scalarsOf(op->getOperands()));
        assert(result && "the verifier admits no other op");
        tensors.define(op->getResult(0), result);
      });
}

/// Emits a block, and then its own writes together with those given.
void RowCode::emitBlock(Block &block, Writes writes) {
  Kept kept = valuesToKeep(block);
  Location outer = code.getLoc();
  size_t outerCarries = carries.size();
  tensors.nested([&] {
    for (Operation &op : block) {
      code.setLoc(op.getLoc());
      emitOp(&op, writes);
      if (code.machine.fuse)
        tensors.keepTogether(kept.lookup(&op),
                             std::bind_front(&RowCode::placeToKeep, this));
      else if (!onlyMovesElements(&op))
        for (Value result : op.getResults())
          if (isTensor(result) && tree::isReal(result.getType()))
            tensors.keep(result);
    }
    code.setLoc(outer);
    tensors.write(writes);
  });
  for (const Carry &carry : llvm::drop_begin(carries, outerCarries))
    carry.emitIfLong(code);
  carries.truncate(outerCarries);
}

void RowCode::emitRow(batch::RowsOp op, Expr row) {
  tensors.define(op.getRow(), row);
  emitBlock(op.getBody().front(), {});
}

static Expr emitRowByRow(FrameCode &code, batch::RowsOp op) {
  RowRuns runs(code);
  code.loop(code.begin(), code.end(), [&](Expr place) {
    RowCode(code, runs).emitRow(op, code.rowAt(place));
    runs.afterRow(place);
  });
  runs.afterLoop();
  return code.multiplyAddsCounted();
}

/// Outside the loops over levels, a range of nodes is long.
static Expr emitRowsInLanes(FrameCode &code, batch::RowsOp op) {
  using enum LaneCode::Form;
  if (op->getParentOfType<batch::LevelsOp>() || code.roster >= 0 ||
      !isa<tree::NodeType>(op.getRow().getType()))
    return LaneCode(code, op, Rows).emit(code.begin(), code.end());
  int64_t lanes = LaneCode::lanesIn(WholeVectors, code.workspace);
  Expr rest = code.begin() + ((code.end() - code.begin()) & -lanes);
  Expr counted = LaneCode(code, op, WholeVectors).emit(code.begin(), rest);
  return counted + LaneCode(code, op, Rows).emit(rest, code.end());
}

static Expr emitMixedRows(FrameCode &code, batch::RowsOp op) {
  if (!batch::runsInLanes(op) || !batch::isNarrow(op) ||
      batch::obstacleToLanes(op))
    return emitRowByRow(code, op);
  auto emitForm = [&](bool inLanes) {
    return Exprs{inLanes ? emitRowsInLanes(code, op) : emitRowByRow(code, op)};
  };
  auto least = op->getAttrOfType<IntegerAttr>(batch::lanesAttrName);
  if (!least)
    return emitForm(true)[0];
  return code.branch(code.end() - code.begin() >= least.getInt(),
                     code.getI64Type(), emitForm)[0];
}

Expr emitRows(FrameCode &code, batch::RowsOp op) {
  if (batch::runsInTiles(op))
    return PositionCode(code, op).emit();
  if (!code.workspace.alikeLanes() ||
      !batch::belongsToExample(op.getRow().getType()))
    return emitMixedRows(code, op);
  return code.branch(code.count(ESPALIER_FRAME(numCopies)) != 0,
                     code.getI64Type(), [&](bool alike) {
                       return Exprs{
                           alike ? LaneCode(code, op, LaneCode::Form::Alike)
                                       .emit(code.begin(), code.end())
                                 : emitMixedRows(code, op)};
                     })[0];
}

} // namespace espalier::cpu
