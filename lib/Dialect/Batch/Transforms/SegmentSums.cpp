// Gives each row its own slot for what it adds elsewhere, and has the readers
// of the total sum the slots.

#include "GradientSlots.h"
#include "MatrixSteps.h"

#include "espalier/Dialect/Batch/Analysis/Collisions.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_SEGMENTSUMS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {

/// A buffer that rows add to. Its total is what it holds itself, and the
/// segment sums of its slots.
class Accumulator {
public:
  explicit Accumulator(Value buffer) : buffer(buffer) {}
  void run();

private:
  void redirect(AddOp add);
  void redirectToChild(AddOp add, tree::ChildOp child);
  void redirectToNeighbour(AddOp add, tree::NeighbourOp neighbour);
  Value slotsFor(Segment segment, AddOp add, Value row);

  Value addSlots(Emitter &builder, Value sum, Value row);
  Value totalAt(Emitter &builder, Value row);
  void readInStep(OpOperand &use);
  void settle(Emitter &builder);
  void rewriteReaders();

  Value buffer;
  llvm::MapVector<std::pair<unsigned, Type>, Value> slots; ///< By segment.
  /// What each row has for its previous or its next node, by that `tree::Side`
  /// and its order.
  llvm::MapVector<std::pair<unsigned, Attribute>, Value> passed;
  bool holdsPart = false;
  /// Buffers with the total, by the constructors and roster of their rows.
  DenseMap<std::pair<Attribute, int>, Value> totals;
};

struct SegmentSums : impl::SegmentSumsBase<SegmentSums> {
  void runOnOperation() override;
};

} // namespace

/// In the program's order.
template <typename Op>
static SmallVector<Op> usersOf(Value buffer) {
  DenseSet<Operation *> users(buffer.user_begin(), buffer.user_end());
  SmallVector<Op> found;
  buffer.getParentBlock()->walk([&](Op op) {
    if (users.contains(op))
      found.push_back(op);
  });
  return found;
}

//===----------------------------------------------------------------------===//
// Writers
//===----------------------------------------------------------------------===//

Value Accumulator::slotsFor(Segment segment, AddOp add, Value row) {
  Value &known = slots[{static_cast<unsigned>(segment), row.getType()}];
  if (!known)
    known = newSlots(add, row, bufferTypeOf(buffer).getValue());
  return known;
}

static void retarget(AddOp add, Value buffer, Value row) {
  add.getBufferMutable().assign(buffer);
  add.getRowMutable().assign(row);
}

/// Where the condition fails, the neighbour is missing and so is the node
/// itself. `add` is left in the branch where it holds.
static void guard(AddOp add, Expr condition, Value own) {
  Emitter builder(add.getLoc(), add);
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.elseBlock());
  retarget(cast<AddOp>(builder.clone(*add)), add.getBuffer(), own);
  add->moveBefore(branch.thenYield());
}

static bool isAlwaysThere(tree::ChildOp child, RangeOp range) {
  return child.getPosition() == 0 &&
         llvm::all_of(constructorsOf(range), [&](tree::ConstructorOp op) {
           return llvm::any_of(tree::nodeFieldsOf(op), [&](tree::MemberOp m) {
             return m.getLabel() == child.getField() &&
                    m.getArity() == tree::Arity::One;
           });
         });
}

void Accumulator::redirectToChild(AddOp add, tree::ChildOp child) {
  Emitter builder(add.getLoc(), add);
  Value own = child.getNode();
  if (!isAlwaysThere(child, add->getParentOfType<RangeOp>())) {
    Expr count(builder, tree::CountOp::create(builder, tree::NodeSet::Children,
                                              own, child.getFieldAttr()));
    auto position = static_cast<int64_t>(child.getPosition());
    guard(add, count > (position < 0 ? ~position : position), own);
    builder.setInsertionPoint(add);
  }
  Value edge =
      EdgeOp::create(builder, own, child.getField(), child.getPosition());
  retarget(add, slotsFor(Segment::Edges, add, edge), edge);
}

void Accumulator::redirectToNeighbour(AddOp add, tree::NeighbourOp neighbour) {
  Emitter builder(add.getLoc(), add);
  Value own = neighbour.getNode();
  guard(add, Expr(builder, tree::SameOp::create(builder, neighbour, own)) ^ 1,
        own);
  Value &known = passed[{static_cast<unsigned>(neighbour.getSide()),
                         neighbour.getOrderAttr()}];
  if (!known)
    known = newSlots(add, own, bufferTypeOf(buffer).getValue());
  retarget(add, known, own);
}

void Accumulator::redirect(AddOp add) {
  Value own = add->getParentOfType<RowsOp>().getRow(), row = add.getRow();
  Operation *source = row.getDefiningOp();
  if (auto key = dyn_cast_or_null<tree::KeyOfOp>(source))
    return retarget(add, slotsFor(Segment::Nodes, add, key.getNode()),
                    key.getNode());
  if (!isa<tree::NodeType>(own.getType()) || row == own)
    return;
  if (isa<tree::ExampleType>(row.getType()))
    return retarget(add, slotsFor(Segment::Nodes, add, own), own);

  Reach reach = reachOf(add);
  if (isPrivate(reach))
    return;
  if (reach == Reach::Child && source)
    return redirectToChild(add, cast<tree::ChildOp>(source));
  if (reach == Reach::Child) {
    Value edge = tree::childLoopOf(row).getEdge();
    return retarget(add, slotsFor(Segment::Edges, add, edge), edge);
  }
  if (reach == Reach::Neighbour)
    return redirectToNeighbour(add, cast<tree::NeighbourOp>(source));
  if (reach == Reach::Parent) {
    Emitter builder(add.getLoc(), add);
    Expr isRoot(builder, tree::SameOp::create(builder, row, own));
    guard(add, isRoot ^ 1, own);
    return retarget(add, slotsFor(Segment::Children, add, own), own);
  }
  emitRemark(add.getLoc())
      << "the nodes of an example take turns here, going backward: this reads "
         "a node that is neither a child nor the parent";
}

//===----------------------------------------------------------------------===//
// Readers
//===----------------------------------------------------------------------===//

Value Accumulator::addSlots(Emitter &builder, Value sum, Value row) {
  auto add = [&](Expr part) {
    sum = !sum                       ? part
          : part.type().isInteger(1) ? Expr(builder, sum) | part
                                     : Expr(builder, sum) + part;
  };
  for (auto [kind, slot] : slots)
    add({builder, SegmentSumOp::create(builder, slot,
                                       static_cast<Segment>(kind.first), row)});
  for (auto [way, slot] : passed) {
    bool back = static_cast<tree::Side>(way.first) == tree::Side::Previous;
    Value giver = tree::NeighbourOp::create(
        builder, back ? tree::Side::Next : tree::Side::Previous, row,
        cast_if_present<FlatSymbolRefAttr>(way.second));
    Expr absent(builder, tree::SameOp::create(builder, giver, row));
    // A missing giver is the row itself, whose slot other threads may be
    // writing.
    Type type = bufferTypeOf(slot).getValue();
    auto branch =
        scf::IfOp::create(builder, type, absent, /*withElseRegion=*/true);
    builder.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(builder, Value(constant(builder, type, 0)));
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, Value(LoadOp::create(builder, slot, giver)));
    builder.setInsertionPointAfter(branch);
    add({builder, branch.getResult(0)});
  }
  return sum;
}

Value Accumulator::totalAt(Emitter &builder, Value row) {
  return addSlots(
      builder, holdsPart ? LoadOp::create(builder, buffer, row) : Value(), row);
}

/// Adds a row-wise step, moves the builder into it, and returns its row.
static Value openRows(Emitter &builder, Type row) {
  auto rows = RowsOp::create(builder);
  return builder.createBlock(&rows.getBody(), {}, row, rows.getLoc())
      ->getArgument(0);
}

/// A matrix step takes whole buffers, so a step before it writes the total.
void Accumulator::readInStep(OpOperand &use) {
  Operation *step = use.getOwner();
  auto range = cast<RangeOp>(step->getParentOp());
  Value &total = totals[{range.getConstructorsAttr(), tree::rosterOf(range)}];
  if (!total) {
    Emitter builder(step->getLoc(), step);
    Value row = openRows(builder, range.getRow());
    total = newBuffer(step, "total", row, bufferTypeOf(buffer).getValue());
    StoreOp::create(builder, totalAt(builder, row), total, row);
  }
  use.set(total);
}

/// Adds the slots to the buffer itself.
void Accumulator::settle(Emitter &builder) {
  Type domain = bufferTypeOf(buffer).getRow();
  open<RangeOp>(builder, builder.getLoc(), domain, ArrayAttr());
  Value row = openRows(builder, domain);
  AddOp::create(builder, addSlots(builder, Value(), row), buffer, row,
                ValueRange());
}

void Accumulator::rewriteReaders() {
  Operation *anySlot =
      *(slots.empty() ? passed.front().second : slots.front().second)
           .user_begin();
  Block &phase = anySlot->getParentOfType<PhaseOp>().getBody().front();
  Emitter builder(buffer.getLoc(), buffer.getContext());
  if (auto sums = usersOf<SegmentSumOp>(buffer); !sums.empty()) {
    builder.setInsertionPoint(phase.findAncestorOpInBlock(*sums.front()));
    return settle(builder);
  }
  for (Operation *user : usersOf<Operation *>(buffer)) {
    if (auto load = dyn_cast<LoadOp>(user)) {
      builder.setInsertionPoint(load);
      load.replaceAllUsesWith(totalAt(builder, load.getRow()));
      load.erase();
    } else if (isa<RangeOp>(user->getParentOp())) {
      for (OpOperand &use : user->getOpOperands())
        if (use.get() == buffer)
          readInStep(use);
    }
  }
  if (!usersOf<ExportOp>(buffer).empty()) {
    builder.setInsertionPointToEnd(&phase);
    settle(builder);
  } else if (!holdsPart) {
    for (ClearOp clear : usersOf<ClearOp>(buffer))
      clear.erase();
    buffer.getDefiningOp()->erase();
  }
}

void Accumulator::run() {
  for (AddOp add : usersOf<AddOp>(buffer))
    redirect(add);
  if (slots.empty() && passed.empty())
    return;
  holdsPart = llvm::any_of(buffer.getUsers(), llvm::IsaPred<AddOp>);
  rewriteReaders();
  // The slots can collide in their turn: a node that reads its child's key adds
  // to that child's slot.
  for (auto [kind, slot] : slots)
    if (static_cast<Segment>(kind.first) == Segment::Nodes)
      Accumulator(slot).run();
}

/// Each node's contribution to a gradient is too large to have slots beside it.
static bool isContribution(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    auto op = dyn_cast<ExportOp>(user);
    return op && op.getRole() == Role::Contribution;
  });
}

void SegmentSums::runOnOperation() {
  auto program = tree::onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  SmallVector<Value> gradients;
  for (Operation &op : program.getOps())
    if (isa<GradientOp, BufferOp>(op) && isWeightGradient(op.getResult(0)) &&
        llvm::any_of(op.getUsers(), llvm::IsaPred<AddOp>))
      gradients.push_back(op.getResult(0));
  for (Value gradient : gradients) {
    if (bufferTypeOf(gradient).getValue().isInteger(1))
      countInstead(gradient);
    for (AddOp add : usersOf<AddOp>(gradient))
      sumAfterwards(add);
  }
  for (auto buffer : llvm::to_vector(program.getOps<BufferOp>())) {
    // No buffer stays local, since the sums read buffers outside the ranges
    // that fill them.
    buffer.setLocal(false);
    if (llvm::any_of(buffer->getUsers(), llvm::IsaPred<AddOp>) &&
        !isWeightGradient(buffer) && !isContribution(buffer))
      Accumulator(buffer).run();
  }
}

} // namespace espalier::batch
