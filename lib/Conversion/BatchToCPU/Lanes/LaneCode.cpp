// The loops of a step in lanes, and the masks that stand for its branches.

#include "LaneCode.h"

#include "BatchToCPU/LongSums.h"
#include "Codegen/Structure.h"
#include "Codegen/Totals.h"
#include "Shuffles.h"

#include "espalier/Dialect/Costs.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

using batch::elementsOf;

int64_t LaneCode::lanesIn(Form form, const Workspace &workspace) {
  if (form == Form::Alike)
    return workspace.alikeLanes();
  return form == Form::WholeVectors
             ? workspace.machine.lanes
             : std::min(workspace.machine.lanes, costs::mostRowLanes);
}

LaneCode::LaneCode(FrameCode &code, batch::RowsOp step, Form form)
    : code(code), step(step), alike(form == Form::Alike),
      whole(form == Form::WholeVectors), lanes(lanesIn(form, code.workspace)),
      varying(batch::varyingValues(step, alike ? batch::Lanes::Alike
                                               : batch::Lanes::Rows)) {}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Expr LaneCode::element(Value value, int64_t flat) {
  if (Attribute known; matchPattern(value, m_Constant(&known))) {
    if (auto all = dyn_cast<DenseElementsAttr>(known))
      known = all.getValues<Attribute>()[flat];
    return code.wrap(arith::ConstantOp::create(code, cast<TypedAttr>(known)));
  }
  if (auto later = lazy.find(value); later != lazy.end())
    return later->second(flat);
  return values.at(value)[flat];
}

Expr LaneCode::vectorOf(Value value, int64_t flat) {
  return splat(element(value, flat), varies(value) ? 1 : lanes);
}

Expr LaneCode::elementFor(Value result, Value value, int64_t flat) {
  return varies(result) ? vectorOf(value, flat) : element(value, flat);
}

Expr LaneCode::inLane(Value scalar, int64_t number) {
  return lane(element(scalar), number);
}

Expr LaneCode::bitsOfLanes(Expr condition) {
  return condition.convert<LLVM::BitcastOp>(code.getIntegerType(lanes))
      .convert<arith::ExtUIOp>(code.getI64Type());
}

/// A zero for each element that some values have.
Exprs LaneCode::zerosFor(ValueRange results) {
  Exprs elements;
  for (Value result : results) {
    Type type = lanesOf(loweredType(getElementTypeOrSelf(result)),
                        varies(result) ? lanes : 1);
    elements.append(elementsOf(result.getType()), constant(code, type, 0));
  }
  return elements;
}

void LaneCode::defineAll(ValueRange results, ArrayRef<Expr> elements) {
  for (Value result : results) {
    int64_t count = elementsOf(result.getType());
    values[result] = Exprs(elements.take_front(count));
    elements = elements.drop_front(count);
  }
}

Expr LaneCode::before(Operation *loop, function_ref<Expr()> build) {
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPoint(loop);
  return build();
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

/// Returns the elements that the block yields.
Exprs LaneCode::emitYielding(Block &block) {
  emitBlock(block);
  Exprs elements;
  for (auto [value, result] : llvm::zip_equal(
           block.back().getOperands(), block.getParentOp()->getResults()))
    for (int64_t i = 0; i < elementsOf(result.getType()); ++i)
      elements.push_back(elementFor(result, value, i));
  return elements;
}

/// Whether running a block costs less than asking if any lane needs it.
static bool isTrifling(Block &block) {
  return llvm::all_of(block.without_terminator(), [](Operation &op) {
    return (op.hasTrait<OpTrait::Elementwise>() && !tree::isCostly(&op) &&
            !isa<arith::DivFOp>(op)) ||
           op.hasTrait<tree::MovesElements>() || isa<tree::UnreadOp>(op);
  });
}

/// Where lanes disagree both sides run. A selection then drops what a lane got
/// from the side that it did not take, even if that is a NaN.
void LaneCode::emitIf(scf::IfOp op) {
  Exprs zeros = zerosFor(op.getResults());
  auto types = llvm::map_to_vector(zeros, [](Expr e) { return e.type(); });
  auto emitSide = [&](bool taken) {
    Block *block = taken ? op.thenBlock() : op.elseBlock();
    return block ? emitYielding(*block) : Exprs();
  };
  Expr condition = element(op.getCondition());
  if (!varies(op.getCondition()))
    return defineAll(op.getResults(), code.branch(condition, types, emitSide));

  auto emitMasked = [&](bool taken) {
    Block *block = taken ? op.thenBlock() : op.elseBlock();
    if (!block || isTrifling(*block))
      return emitSide(taken);
    Expr own = taken ? condition : condition == 0;
    llvm::SaveAndRestore narrowed(mask, mask ? mask & own : own);
    return code.branch(bitsOfLanes(mask) != 0, types, [&](bool needed) {
      return needed ? emitSide(taken) : zeros;
    });
  };
  Exprs results = emitMasked(true), others = emitMasked(false);
  for (auto [result, other] : llvm::zip_equal(results, others))
    result = select(condition, result, other);
  defineAll(op.getResults(), results);
}

/// Where the lanes have sets of their own, it runs as often as the largest
/// needs. A lane that has finished stays at some member, and is masked.
void LaneCode::emitLoop(tree::ReduceOp op) {
  Exprs start;
  SmallVector<tree::Combiner> combiners;
  for (OpResult result : op.getResults())
    for (int64_t i = 0; i < elementsOf(result.getType()); ++i) {
      combiners.push_back(op.getCombiner(result.getResultNumber()));
      for (Expr part : emptyTotal(code, combiners.back(), result.getType()))
        start.push_back(splat(part, varies(result) ? lanes : 1));
    }
  auto withMember = [&](ArrayRef<Expr> soFar, Expr rounds) {
    Exprs terms = emitYielding(op.getBody().front());
    auto add = [&](bool isLong) {
      Exprs next;
      for (auto [term, combiner] : llvm::zip_equal(terms, combiners)) {
        ArrayRef<Expr> total = soFar.drop_front(next.size());
        next.append(
            isLong ? withTerm(code, combiner, total, term)
                   : Exprs{combine(code, combiner, total[0], term), total[1]});
      }
      return next;
    };
    // A total that an adjoint may recompute must round as it does in any form.
    if (!tree::privateRowOf(op) ||
        !drifts(tree::Combiner::Sum, code.machine.real))
      return add(true);
    return code.branch(rounds > plainRunLength,
                       ValueRange(valuesOf(soFar)).getTypes(), add);
  };
  auto setOf = [&](int64_t number) {
    return membersOf(code, op, op.getSet(), inLane(op.getNode(), number),
                     op.getFieldAttr());
  };

  Exprs totals;
  if (!varies(op.getNode())) {
    Members set;
    auto find = [&] { return (set = setOf(0)).begin; };
    Expr begin =
        hoisted.contains(op.getNode()) ? before(copyLoop, find) : find();
    totals = code.fold(begin, set.end, code.integer(1), start,
                       [&](Expr edge, const Exprs &soFar) {
                         values[op.getMember()] = {set.rows.row(edge)};
                         values[op.getEdge()] = {edge};
                         return withMember(soFar, set.end - begin);
                       });
  } else {
    auto sets = llvm::map_to_vector(llvm::seq(lanes), setOf);
    auto narrow = [&](Expr x) {
      return x.convert<arith::TruncIOp>(code.getI32Type());
    };
    Expr sizes = fromLanes(llvm::map_to_vector(
        sets, [&](const Members &set) { return narrow(set.end - set.begin); }));
    if (mask)
      sizes = zeroUnless(mask, sizes);
    Expr rounds = combineLanes(code, tree::Combiner::Max, sizes)
                      .convert<arith::ExtSIOp>(code.getI64Type());
    auto lasts = llvm::map_to_vector(sets, [&](const Members &set) {
      return max(set.end - 1, code.integer(0));
    });
    totals =
        code.fold(code.integer(0), rounds, code.integer(1), start,
                  [&](Expr round, const Exprs &soFar) {
                    llvm::SaveAndRestore narrowed(
                        mask, splat(narrow(round), lanes) < sizes);
                    Exprs edges, members;
                    for (auto [set, last] : llvm::zip_equal(sets, lasts)) {
                      edges.push_back(min(set.begin + round, last));
                      members.push_back(set.rows.row(edges.back()));
                    }
                    values[op.getMember()] = {fromLanes(members)};
                    values[op.getEdge()] = {fromLanes(edges)};
                    Exprs next = withMember(soFar, rounds);
                    for (auto [after, earlier] : llvm::zip_equal(next, soFar))
                      after = select(mask, after, earlier);
                    return next;
                  });
  }
  Exprs results;
  for (size_t i = 0; i < totals.size(); i += totalSize)
    results.push_back(totals[i]);
  defineAll(op.getResults(), results);
}

//===----------------------------------------------------------------------===//
// Blocks
//===----------------------------------------------------------------------===//

/// Whether an op asks for a child that each of its step's own nodes has.
static bool isSureChild(tree::ChildOp op, batch::RowsOp step) {
  auto hasIt = [&](tree::ConstructorOp constructor) {
    return llvm::any_of(tree::nodeFieldsOf(constructor), [&](tree::MemberOp m) {
      return m.getLabelAttr() == op.getFieldAttr() &&
             m.getArity() == tree::Arity::One;
    });
  };
  return op.getNode() == step.getRow() && op.getPosition() == 0 &&
         llvm::all_of(
             batch::constructorsOf(step->getParentOfType<batch::RangeOp>()),
             hasIt);
}

void LaneCode::emitStructure(Operation *op) {
  Value result = op->getResult(0);
  auto ofLane = [&](int64_t number) {
    if (auto has = dyn_cast<tree::HasOp>(op))
      return forDataOf(has.getRow(), number,
                       [&](Expr row) { return structure(code, op, row); });
    if (auto child = dyn_cast<tree::ChildOp>(op);
        child && isSureChild(child, step)) {
      Members field =
          membersOf(code, op, tree::NodeSet::Children,
                    inLane(child.getNode(), number), child.getFieldAttr());
      return field.rows.row(field.begin);
    }
    return structure(code, op,
                     llvm::map_to_vector(op->getOperands(), [&](Value row) {
                       return inLane(row, number);
                     }));
  };
  Exprs found =
      llvm::map_to_vector(llvm::seq(varies(result) ? lanes : 1), ofLane);
  values[result] = varies(result) ? toElements(found) : found;
}

void LaneCode::emitOp(Operation *op) {
  if (isa<tree::FieldOp, tree::HasOp>(op) && readGathered(op))
    return;
  if (batch::isStructure(op))
    return emitStructure(op);
  TypeSwitch<Operation *>(op)
      .Case([&](scf::IfOp branch) { emitIf(branch); })
      .Case([&](tree::ReduceOp loop) { emitLoop(loop); })
      .Case([&](tree::Reduction reduction) { emitReduction(reduction); })
      .Case([&](tree::Indexing indexing) { emitIndexing(indexing); })
      .Case([&](tree::ScalarImplementation scalar) { emitScalarCode(scalar); })
      .Case([&](tree::ArgMaxOp argmax) { emitArgMax(argmax); })
      .Case([&](tree::UnreadOp unread) {
        values[unread] = zerosFor(unread.getResult());
      })
      .Case([&](tree::FieldOp field) { emitField(field); })
      .Case([&](tree::ParamOp param) { emitParam(param); })
      .Case([&](batch::LoadOp load) { emitLoad(load); })
      .Case([&](batch::StoreOp store) { emitStore(store); })
      .Case([&](batch::AddOp add) { emitAdd(add); })
      .Default([&](Operation *) { emitElementwise(op); });
}

bool LaneCode::areHoisted(ValueRange operands) const {
  return llvm::all_of(operands, [&](Value operand) {
    return hoisted.contains(operand) ||
           isa<batch::BufferType>(operand.getType()) ||
           matchPattern(operand, m_Constant());
  });
}

/// Such an op may even leave its branch, since none traps. Only a key that no
/// node has would have no value.
bool LaneCode::isSameForAllCopies(Operation *op) const {
  return alike && op->getNumResults() == 1 && op->getNumRegions() == 0 &&
         !varies(op->getResult(0)) && !isa<tree::KeyValueOp>(op) &&
         areHoisted(op->getOperands());
}

void LaneCode::emitBlock(Block &block) {
  Location outer = code.getLoc();
  for (Operation &op : block) {
    if (isa<arith::ConstantOp, scf::YieldOp, tree::YieldOp>(op))
      continue;
    code.setLoc(op.getLoc());
    OpBuilder::InsertionGuard guard(code);
    if (isSameForAllCopies(&op)) {
      code.setInsertionPoint(copyLoop);
      hoisted.insert(op.getResult(0));
    }
    if (op.getNumResults() == 1 && llvm::is_contained(assumed, op.getResult(0)))
      values[op.getResult(0)] = {constant(code, valid.type(), 1)};
    else
      emitOp(&op);
  }
  code.setLoc(outer);
}

/// Whether an op reads a bit of the step's own row, such as whether anything
/// reached an adjoint, that several branches and selections test.
static bool isGate(Operation &op, batch::RowsOp step) {
  return isa<batch::LoadOp, tree::HasOp>(op) &&
         op.getOperands().back() == step.getRow() &&
         op.getResult(0).getType().isInteger(1) &&
         llvm::count_if(op.getUsers(),
                        llvm::IsaPred<scf::IfOp, arith::SelectOp>) > 1;
}

void LaneCode::emitVector(Expr row, Expr numValid) {
  valid = laneNumbers(code, code.getI32Type(), lanes) <
          splat(numValid.convert<arith::TruncIOp>(code.getI32Type()), lanes);
  values[step.getRow()] = {row};
  Block &body = step.getBody().front();
  SmallVector<Value> gates;
  Expr open = constant(code, valid.type(), 1);
  for (Operation &op : body)
    if (alike && isGate(op, step) && varies(op.getResult(0))) {
      emitOp(&op);
      gates.push_back(op.getResult(0));
      open = open & element(gates.back());
    }
  if (gates.empty())
    return emitBlock(body);
  // Examples that are alike mostly go the same way, and then need no masks.
  code.branch(bitsOfLanes(open == 0) == 0, {}, [&](bool inAll) {
    assumed = inAll ? gates : SmallVector<Value>();
    emitBlock(body);
    return Exprs();
  });
}

Expr LaneCode::emit(Expr begin, Expr end) {
  auto innermostLoop = [&] { return code.getInsertionBlock()->getParentOp(); };
  if (alike && isa<tree::ExampleType>(step.getRow().getType()))
    end = begin + 1;
  code.loop(begin, end, code.integer(alike ? 1 : lanes), [&](Expr place) {
    rowLoop = innermostLoop();
    Expr row = code.rowAt(place);
    if (!alike) {
      Exprs rows = {row};
      for (int64_t i = 1; i < lanes; ++i)
        rows.push_back(code.rowAt(whole ? place + i : min(place + i, end - 1)));
      return emitVector(fromLanes(rows),
                        whole ? code.integer(lanes) : end - place);
    }
    hoisted.insert(step.getRow());
    code.loop(code.integer(0), code.count(ESPALIER_FRAME(numCopies)),
              code.integer(lanes), [&](Expr first) {
                copyLoop = innermostLoop();
                copy = first;
                emitVector(row,
                           code.count(ESPALIER_FRAME(numExamples)) - first);
              });
  });
  for (const Pending &pending : llvm::make_second_range(pendings))
    code.when(pending.count.load() != 0, [&] { settle(pending); });
  return tally ? tally->load() : code.integer(0);
}

} // namespace espalier::cpu
