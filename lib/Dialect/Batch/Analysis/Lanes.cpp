// Which row-wise steps can run with a row in each lane of a vector.

#include "espalier/Dialect/Batch/Analysis/Lanes.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/Functions/Functions.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::batch {

bool runsInLanes(Operation *op) {
  auto step =
      isa<RowsOp>(op) ? cast<RowsOp>(op) : op->getParentOfType<RowsOp>();
  return step && step->hasAttr(lanesAttrName);
}

bool isStructure(Operation *op) {
  using namespace tree;
  return isa<ChildOp, ParentOp, RootOp, NeighbourOp, ExampleOfOp, ArgumentOp,
             IsOp, SameOp, CountOp, MeasureOp, OnlyRowOp, KeyOfOp, KeyValueOp,
             KeyNodeOp, HasKeyOp, HasOp>(op);
}

bool belongsToExample(Type row) {
  return isa<tree::NodeType, tree::EdgeType, tree::ExampleType>(row);
}

int64_t elementsOf(Type type) {
  ArrayRef<int64_t> shape = tree::shapeOf(type);
  return ShapedType::isDynamicShape(shape) ? INT32_MAX
                                           : llvm::product_of(shape);
}

Work workOf(Operation *op) {
  if (auto reduction = dyn_cast<tree::Reduction>(op)) {
    tree::Nest nest = reduction.getNest();
    return {nest.combiner == tree::Combiner::LogSumExp
                ? 2 * costs::functionInstructions
                : 1,
            llvm::product_of(nest.shape)};
  }
  if (isa<StoreOp, AddOp, tree::IndexOp, tree::ArgMaxOp>(op))
    return {1, elementsOf(op->getOperand(0).getType())};
  int64_t elements = 0;
  for (Type type : op->getResultTypes())
    elements += elementsOf(type);
  // Its own code is a loop, which each lane runs in turn.
  if (isa<tree::ScalarImplementation>(op))
    return {2, elements + elementsOf(op->getOperand(0).getType())};
  if (op->hasTrait<tree::MovesElements>() || isa<arith::ConstantOp>(op))
    return {0, elements};
  // A loop over a set is as costly: each term waits for the last one's residue.
  return {tree::isCostly(op) ? costs::functionInstructions : 1, elements};
}

static bool areConstant(ValueRange values) {
  return llvm::all_of(values,
                      [](Value v) { return matchPattern(v, m_Constant()); });
}

static bool isNarrow(Type type) {
  return elementsOf(type) <= costs::widestInLanes;
}

/// A buffer must be too small for the tricks of large rows. It may be wider if
/// it has only one row.
static bool isNarrowBuffer(Value buffer) {
  BufferType type = bufferTypeOf(buffer);
  return isa<tree::OnceType>(type.getRow())
             ? elementsOf(type.getValue()) <= costs::largestInLanes / 2
             : isNarrow(type.getValue());
}

/// Whether what an op reads or writes at a place of each row's own is narrow.
static bool movesLittle(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<LoadOp, StoreOp>(
          [](auto access) { return isNarrowBuffer(access.getBuffer()); })
      .Case([](tree::FieldOp field) { return isNarrow(field.getType()); })
      .Case([](tree::ParamOp param) {
        return isNarrow(param.getType()) || areConstant(param.getIndices());
      })
      .Case([](AddOp add) {
        bool toPartOfWeight =
            !add.getRow() || (isa<tree::OnceType>(add.getRow().getType()) &&
                              !add.getIndices().empty());
        if (!toPartOfWeight)
          return isNarrowBuffer(add.getBuffer());
        return isNarrow(add.getValue().getType()) ||
               areConstant(add.getIndices());
      })
      .Default(true);
}

bool isNarrow(RowsOp step) {
  auto isSmall = [](Type type) {
    return elementsOf(type) <= costs::largestInLanes;
  };
  int64_t instructions = 0;
  WalkResult walk = step.getBody().walk([&](Operation *op) {
    if (!movesLittle(op) || !llvm::all_of(op->getResultTypes(), isSmall) ||
        !llvm::all_of(op->getOperandTypes(), isSmall))
      return WalkResult::interrupt();
    Work work = workOf(op);
    instructions += work.each * work.elements;
    return WalkResult::advance();
  });
  return !walk.wasInterrupted() && instructions <= costs::mostLaneInstructions;
}

static bool hasCodeForLanes(Operation *op) {
  using namespace tree;
  if (auto set = op->getAttrOfType<NodeSetAttr>("set"))
    if (set.getValue() == NodeSet::Items)
      return false;
  // Only a branch may keep a divisor from being zero, and a mask would not.
  if (isa<arith::FloorDivSIOp, arith::RemSIOp>(op))
    return areConstant(op->getOperand(1));
  if (isa<LoadOp, StoreOp>(op))
    return !isa<NodeType>(
        bufferTypeOf(op->getOperand(isa<StoreOp>(op))).getValue());
  return isStructure(op) || op->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ConstantOp, scf::IfOp, scf::YieldOp, ReduceOp, YieldOp,
             BroadcastOp, ReshapeOp, SliceOp, IndexOp, PlaceOp, ConcatOp,
             CollapseOp, ContractOp, ScalarImplementation, ArgMaxOp, UnreadOp,
             FieldOp, ParamOp, AddOp>(op);
}

Operation *obstacleToLanes(RowsOp step) {
  Operation *found = nullptr;
  step.getBody().walk([&](Operation *op) {
    if (!found && !hasCodeForLanes(op))
      found = op;
  });
  return found;
}

/// Whether an op reads something in which examples that are alike may differ.
static bool readsOwnData(Operation *op) {
  if (auto load = dyn_cast<LoadOp>(op))
    return belongsToExample(load.getRow().getType());
  if (auto field = dyn_cast<tree::FieldOp>(op))
    return tree::isReal(field.getType()) ||
           isa<tree::ExampleType>(field.getRow().getType());
  return isa<tree::HasOp>(op);
}

static void findVarying(Block &block, Lanes lanes, DenseSet<Value> &varying) {
  auto varies = [&](Value value) { return varying.contains(value); };
  for (Operation &op : block) {
    // The node that is credited with a parameter does not change its value.
    auto param = dyn_cast<tree::ParamOp>(op);
    bool all =
        llvm::any_of(param ? param.getIndices() : op.getOperands(), varies) ||
        (lanes == Lanes::Alike && readsOwnData(&op));
    if (all)
      varying.insert_range(op.getResults());
    for (Region &region : op.getRegions())
      for (Block &inner : region) {
        if (all)
          varying.insert_range(inner.getArguments());
        findVarying(inner, lanes, varying);
        for (auto [yielded, result] :
             llvm::zip_equal(inner.back().getOperands(), op.getResults()))
          if (varies(yielded))
            varying.insert(result);
      }
  }
}

DenseSet<Value> varyingValues(RowsOp step, Lanes lanes) {
  DenseSet<Value> varying;
  if (lanes == Lanes::Rows)
    varying.insert(step.getRow());
  findVarying(step.getBody().front(), lanes, varying);
  return varying;
}

/// All lanes must be at the same rows. And the runtime counts a whole vector as
/// one term of a buffer's sum, so they must add to the same part of it.
static bool takesAlikeExamples(RowsOp step) {
  if (!isNarrow(step) || obstacleToLanes(step))
    return false;
  return llvm::none_of(varyingValues(step, Lanes::Alike), [](Value value) {
    return !getElementTypeOrSelf(value).isIntOrFloat() ||
           llvm::any_of(value.getUsers(), [&](Operation *user) {
             auto add = dyn_cast<AddOp>(user);
             return add && add.getRow() &&
                    llvm::is_contained(add.getIndices(), value);
           });
  });
}

bool takesAlikeExamples(ProgramOp program) {
  auto allows = [](Operation *op) {
    return TypeSwitch<Operation *, bool>(op)
        .Case([](BufferOp buffer) {
          return !belongsToExample(buffer.getType().getRow()) ||
                 isNarrowBuffer(buffer);
        })
        .Case([](ExportOp shared) {
          return isa<tree::ExampleType>(
              bufferTypeOf(shared.getBuffer()).getRow());
        })
        .Case([](RangeOp range) {
          return !belongsToExample(range.getRow()) ||
                 llvm::all_of(range.getOps(), [](Operation &step) {
                   auto rows = dyn_cast<RowsOp>(step);
                   return rows && takesAlikeExamples(rows);
                 });
        })
        // Trees that differ in a real field may differ in its order.
        .Case([](tree::NeighbourOp neighbour) {
          tree::DatumOp key = tree::sortKeyOf(neighbour);
          return !key || !tree::isReal(key.getType().getValue());
        })
        .Case([](AddOp add) {
          return add.getIndices().empty() || !add.getRow() ||
                 !belongsToExample(add.getRow().getType());
        })
        .Default(true);
  };
  auto visit = [&](Operation *op) {
    return allows(op) ? WalkResult::advance() : WalkResult::interrupt();
  };
  return program->hasAttr(lanesAttrName) && !tree::isPer(program) &&
         !program.walk(visit).wasInterrupted();
}

} // namespace espalier::batch
