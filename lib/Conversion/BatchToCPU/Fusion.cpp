// Decides which tensors of row-wise code are kept in memory.

#include "Fusion.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

std::string summedLetters(tree::ContractOp op) {
  auto [lhs, rhs, result] = op.getTerms();
  std::string letters;
  for (char letter : lhs)
    if (!result.contains(letter))
      letters += letter;
  return letters;
}

/// Whether a reshape only adds and drops axes of size 1.
static bool keepsAxes(tree::ReshapeOp op) {
  auto longAxes = [](Type type) {
    return llvm::filter_to_vector(shapeOf(type),
                                  [](int64_t n) { return n > 1; });
  };
  return longAxes(op.getInput().getType()) == longAxes(op.getType());
}

bool onlyMovesElements(Operation *op) {
  if (auto reshape = dyn_cast<tree::ReshapeOp>(op))
    return keepsAxes(reshape);
  return isa<tree::BroadcastOp, tree::SliceOp, tree::ConcatOp, tree::IndexOp>(
      op);
}

bool isLazy(Operation *op) {
  if (auto product = dyn_cast<tree::ContractOp>(op))
    return summedLetters(product).empty();
  return onlyMovesElements(op) || op->hasTrait<OpTrait::Elementwise>() ||
         isa<tree::PlaceOp, tree::DropoutMaskOp>(op);
}

/// Whether an op uses each element of an operand more than once.
static bool repeats(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto product = dyn_cast<tree::ContractOp>(user)) {
    StringRef own = product.getTerms()[use.getOperandNumber()];
    return llvm::any_of(product.getTerms()[2],
                        [&](char letter) { return !own.contains(letter); });
  }
  return isa<tree::BroadcastOp, tree::PlaceOp>(user) &&
         shapeOf(user->getResult(0).getType()).size() >
             shapeOf(use.get().getType()).size();
}

DenseSet<Value> valuesToKeep(Block &block) {
  // A value's consumer is the op whose loop would compute it, or the block's
  // parent for the writes at its end, which share their loops. Null stands for
  // more than one.
  DenseMap<Value, Operation *> consumers;
  DenseSet<Value> kept;
  auto consumerOf = [&](OpOperand &use) -> Operation * {
    Operation *user = use.getOwner();
    if (user->getBlock() != &block || repeats(use))
      return nullptr;
    if (user->getNumResults() == 0)
      return block.getParentOp();
    auto lazy = consumers.find(user->getResult(0));
    return lazy == consumers.end() ? user : lazy->second;
  };
  for (Operation &op : llvm::reverse(block)) {
    if (!isLazy(&op) || !isa<ShapedType>(op.getResult(0).getType()))
      continue;
    Value value = op.getResult(0);
    auto all = llvm::map_range(value.getUses(), consumerOf);
    Operation *only =
        !all.empty() && llvm::all_equal(all) ? *all.begin() : nullptr;
    if (only || onlyMovesElements(&op) || !tree::isReal(value.getType()))
      consumers[value] = only;
    else if (!value.use_empty())
      kept.insert(value);
  }
  return kept;
}

} // namespace espalier::cpu
