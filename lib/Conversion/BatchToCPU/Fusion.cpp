// Decides which tensors of row-wise code are kept in memory.

#include "Fusion.h"

#include "espalier/Dialect/Costs.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

int longAxisOf(ArrayRef<int64_t> shape) {
  if (shape.empty())
    return -1;
  const int64_t *longest = llvm::max_element(shape);
  bool veryLong = *longest >= costs::veryLongAxis;
  if (*longest < costs::longAxis ||
      llvm::product_of(shape) > costs::narrow * *longest * (veryLong ? 2 : 1) ||
      (longest != &shape.back() && shape.back() > costs::shortLastAxis))
    return -1;
  return static_cast<int>(longest - shape.begin());
}

static bool hasIndexMaps(Operation *op) {
  auto indexing = dyn_cast<tree::Indexing>(op);
  return indexing && !indexing.getIndexMaps().empty();
}

bool onlyMovesElements(Operation *op) {
  return op->hasTrait<tree::MovesElements>() && hasIndexMaps(op);
}

bool isLazy(Operation *op) {
  if (auto reduction = dyn_cast<tree::Reduction>(op)) {
    Nest nest = reduction.getNest();
    return nest.kept == nest.shape.size() ||
           (longAxisOf(ArrayRef(nest.shape).take_front(nest.kept)) >= 0 &&
            nest.numTerms() <= costs::narrow);
  }
  return hasIndexMaps(op) || op->hasTrait<OpTrait::Elementwise>() ||
         isa<tree::DropoutMaskOp>(op);
}

/// Whether an op's loops come back to each element of an operand.
static bool repeats(OpOperand &use) {
  Operation *user = use.getOwner();
  int64_t visits = tree::visitsOf(use);
  ArrayRef<int64_t> own = shapeOf(use.get().getType());
  if (visits == llvm::product_of(own))
    return false;
  int axis = longAxisOf(own);
  bool alongLongAxis =
      isLazy(user) && longAxisOf(shapeOf(user->getResult(0).getType())) >= 0;
  bool writtenOut = axis >= 0 && visits <= (alongLongAxis ? 8 : 2) *
                                               costs::narrow * own[axis];
  return !writtenOut;
}

/// Whether a tensor is narrow, and so long that a few would not stay in the
/// first-level cache from one loop to the next.
static bool isLong(Value value) {
  ArrayRef<int64_t> shape = shapeOf(value.getType());
  return longAxisOf(shape) >= 0 && llvm::product_of(shape) >= costs::longTensor;
}

/// Whether the long tensors that are kept must be in memory before an op.
static bool needsLongTensors(Operation &op) {
  return op.getNumRegions() ||
         llvm::any_of(op.getOpOperands(), [&](OpOperand &use) {
           return op.getNumResults() && isLong(use.get()) &&
                  (!isLazy(&op) || repeats(use));
         });
}

batch::StoreOp storeOf(Value value) {
  for (Operation *user : value.getUsers())
    if (auto store = dyn_cast<batch::StoreOp>(user);
        store && store->getBlock() == value.getParentBlock() &&
        isa<BlockArgument>(store.getRow()))
      return store;
  return {};
}

Kept valuesToKeep(Block &block) {
  // A value's consumer is the op whose loop would compute it, or the block's
  // parent for the writes at its end, which share their loops. Null stands for
  // more than one.
  DenseMap<Value, Operation *> consumers;
  Kept kept;
  // Long tensors are computed together with the last one that can share their
  // loop.
  Operation *lastLong = nullptr;
  auto consumerOf = [&](OpOperand &use) -> Operation * {
    Operation *user = use.getOwner();
    if (repeats(use))
      return nullptr;
    // A value that only a write within a branch uses is computed in that
    // branch.
    if (user->getBlock() != &block)
      return user->getNumResults() == 0 &&
                     isa<scf::IfOp>(user->getParentOp()) &&
                     user->getParentOp()->getBlock() == &block
                 ? user
                 : nullptr;
    if (user->getNumResults() == 0)
      return block.getParentOp();
    auto lazy = consumers.find(user->getResult(0));
    return lazy == consumers.end() ? user : lazy->second;
  };
  auto place = [&](Operation &op) {
    Value value = op.getResult(0);
    auto all = llvm::map_range(value.getUses(), consumerOf);
    Operation *only =
        !all.empty() && llvm::all_equal(all) ? *all.begin() : nullptr;
    // The pieces of a concatenation are best kept where it is stored.
    bool isFree =
        onlyMovesElements(&op) && !(isa<tree::ConcatOp>(op) && storeOf(value));
    if (only || isFree || !tree::isReal(value.getType())) {
      consumers[value] = only;
    } else if (!value.use_empty()) {
      if (isLong(value) && !lastLong)
        lastLong = &op;
      consumers[value] = isLong(value) ? lastLong : &op;
      kept[consumers[value]].push_back(value);
    }
  };
  for (Operation &op : llvm::reverse(block)) {
    if (isLazy(&op) && isa<ShapedType>(op.getResult(0).getType()))
      place(op);
    if (needsLongTensors(op))
      lastLong = nullptr;
  }
  return kept;
}

} // namespace espalier::cpu
