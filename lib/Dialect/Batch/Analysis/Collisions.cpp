// Which additions of row-wise code can meet in one place.

#include "espalier/Dialect/Batch/Analysis/Collisions.h"

#include "espalier/Dialect/Tree/IR/Rosters.h"

using namespace mlir;

namespace espalier::batch {

Reach reachOf(Value row, RowsOp step) {
  Value own = step.getRow();
  if (row == own)
    return Reach::OwnRow;
  if (auto loop = dyn_cast<tree::ReduceOp>(row.getParentBlock()->getParentOp());
      loop && loop.getSet() == tree::NodeSet::Items &&
      row == loop.getMember() && loop.getNode() == own)
    return Reach::OwnEdge;
  if (tree::ReduceOp loop = tree::childLoopOf(row);
      loop && loop.getNode() == own)
    return row == loop.getEdge() ? Reach::OwnEdge : Reach::Child;
  if (Operation *op = row.getDefiningOp();
      isa_and_nonnull<EdgeOp, tree::ChildOp, tree::ParentOp>(op) &&
      op->getOperand(0) == own)
    return isa<EdgeOp>(op)          ? Reach::OwnEdge
           : isa<tree::ChildOp>(op) ? Reach::Child
                                    : Reach::Parent;
  if (auto neighbour = row.getDefiningOp<tree::NeighbourOp>();
      neighbour && neighbour.getNode() == own &&
      neighbour.getSide() <= tree::Side::Next)
    return Reach::Neighbour;
  return isa<tree::KeyType, tree::OnceType>(row.getType()) ? Reach::Batch
                                                           : Reach::Example;
}

Reach reachOf(AddOp add) {
  auto step = add->getParentOfType<RowsOp>();
  if (add.getRow())
    return reachOf(add.getRow(), step);
  if (!isTable(add.getBuffer()))
    return Reach::Gradient;
  auto word = add.getIndices().front().getDefiningOp<tree::KeyValueOp>();
  return word && word.getKey() == step.getRow() ? Reach::OwnWord
                                                : Reach::Gradient;
}

bool repeats(AddOp add) {
  auto loop = add->getParentOfType<tree::ReduceOp>();
  return loop && !(add.getRow() && tree::childLoopOf(add.getRow()) == loop &&
                   tree::privateRowOf(add));
}

/// There are none while threads share rows: see `abi::Frame::spread`.
static bool isRepeat(Value row) {
  auto key = dyn_cast<tree::KeyType>(row.getType());
  return key && key.getLeaf();
}

/// Stores go to a row's own places. The gradient of a derived parameter is a
/// buffer, of which threads have no copies.
Sharing sharingOf(RangeOp range) {
  bool elsewhere = llvm::any_of(range.getOps<OuterSumOp>(), [](OuterSumOp sum) {
    return !sum.getGradient().getDefiningOp<GradientOp>();
  });
  elsewhere |= !range.getOps<AttendAdjointOp>().empty();
  DenseSet<Value> atOwnRow, atChildren;
  DenseMap<Value, Value> atNeighbour;
  range.walk([&](AddOp add) {
    Reach reach = reachOf(add);
    if (reach == Reach::OwnRow)
      atOwnRow.insert(add.getBuffer());
    else if (reach == Reach::Child)
      atChildren.insert(add.getBuffer());
    else if (reach == Reach::Neighbour)
      elsewhere |= atNeighbour.try_emplace(add.getBuffer(), add.getRow())
                       .first->second != add.getRow();
    else if (add.getRow() && !isRepeat(add.getRow()))
      elsewhere = true;
  });
  for (Value buffer : atNeighbour.keys())
    elsewhere |= atOwnRow.contains(buffer) || atChildren.contains(buffer);
  // The nodes of one height have subtrees that are apart. Elsewhere a row's
  // child may be another thread's own row.
  if (!isa<LevelsOp>(range->getParentOp()) || tree::rosterOf(range) >= 0)
    for (Value buffer : atChildren)
      elsewhere |= atOwnRow.contains(buffer);
  return elsewhere            ? Sharing::Never
         : atChildren.empty() ? Sharing::Always
                              : Sharing::InTrees;
}

Turns turnsOf(RowsOp step) {
  Turns turns = Turns::None;
  step.walk([&](AddOp add) {
    Reach reach = reachOf(add);
    if (reach >= Reach::Batch)
      turns = Turns::All;
    // A row can reach only its own example's rows, so steps over examples never
    // collide.
    else if (!isPrivate(reach) && isa<tree::NodeType>(step.getRow().getType()))
      turns = std::max(turns, Turns::WithinExample);
  });
  return turns;
}

} // namespace espalier::batch
