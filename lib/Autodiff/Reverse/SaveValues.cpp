// Replaces costly recomputations by values that the forward pass saves.
//
// Those are products with weights and their inputs, reductions and
// transcendental functions. Conditions are not saved. Row-wise code has no
// fast-math, and the order of a reduction's arithmetic follows from its types
// alone, so a recomputed condition or maximum comes out bit for bit as it did.
// Only a batched product, or a sum over its result, rounds otherwise, and those
// are always saved.

#include "Origins.h"

#include "espalier/Autodiff/Passes.h"
#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/Functions/Functions.h"
#include "espalier/Dialect/Tree/IR/Queries.h"

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {
#define GEN_PASS_DEF_SAVEVALUES
#include "espalier/Autodiff/Passes.h.inc"

static constexpr StringLiteral originAttrName = "tree.origin";

/// The column that a value fills whenever it is computed, or null.
static Value columnFilledBy(Value value) {
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner(), *parent = user->getParentOp();
    unsigned number = use.getOperandNumber();
    if (auto rowCase = dyn_cast<CaseOp>(parent); rowCase && isa<YieldOp>(user))
      return finishedColumn(rowCase.getFills()[number]);
    if (isa<scf::YieldOp>(user) && user->getBlock() == value.getParentBlock())
      if (Value column = columnFilledBy(parent->getResult(number)))
        return column;
  }
  return {};
}

/// Whether a product has no weight, and so few terms that reading its result
/// would take longer than computing it.
static bool isShortProduct(Operation *op) {
  auto product = dyn_cast<ContractOp>(op);
  return product && !weightOf(product) &&
         product.getNest().numTerms() <= costs::mostRecomputedTerms;
}

/// Whether an op works on what a product with a weight gave. Batching may hand
/// that over transposed, in the forward pass alone, and a sum over it then goes
/// in another order than its recomputation.
static bool followsBatchedProduct(Operation *op) {
  llvm::SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  for (size_t next = 0; next < inputs.size(); ++next) {
    Operation *source = inputs[next].getDefiningOp();
    if (!source || source->hasTrait<Read>())
      continue;
    if (auto product = dyn_cast<ContractOp>(source);
        product && weightOf(product))
      return true;
    inputs.insert_range(inputsOf(inputs[next]));
  }
  return false;
}

/// A product's input is stored anyway, and its weight gradient needs it again.
static bool feedsProduct(Operation *op) {
  return llvm::any_of(op->getUsers(), [](Operation *user) {
    auto product = dyn_cast<ContractOp>(user);
    return product && weightOf(product);
  });
}

static bool isWorthSaving(Operation *op) {
  // The rows of a table, such as an embedding, lie far apart.
  if (auto param = dyn_cast<ParamOp>(op))
    return lookup<ParameterOp>(op, param.getParameterAttr()).getVocabulary() &&
           !asWeight(param) && feedsProduct(op);
  if (op->hasTrait<Read>() || op->hasTrait<OpTrait::ConstantLike>() ||
      (isa<SliceOp>(op) && asWeight(op->getResult(0))))
    return false;
  // Products with weights are always among these, and must be: once batched
  // they round differently, and a condition or a maximum has to come out as it
  // did.
  return (isCostly(op) && (!isShortProduct(op) || followsBatchedProduct(op))) ||
         feedsProduct(op) || llvm::any_of(op->getResults(), columnFilledBy);
}

void markOrigins(ProgramOp program) {
  Builder builder(program);
  int64_t next = 0;
  program.walk([&](Operation *op) {
    if (op->getParentOfType<CaseOp>() && isWorthSaving(op) && privateRowOf(op))
      op->setAttr(originAttrName, builder.getI64IntegerAttr(next++));
  });
}

namespace {
struct SaveValues : impl::SaveValuesBase<SaveValues> {
  void runOnOperation() override;
  void replaceIn(Block &block);
  void callEarlier(Operation &op);
  Value storeOf(OpResult value);

  DenseMap<Attribute, Operation *> origins;
  DenseMap<Value, Value> tapes;
};
} // namespace

Value SaveValues::storeOf(OpResult value) {
  if (Value column = columnFilledBy(value))
    return column;
  Value &tape = tapes[value];
  if (!tape) {
    Operation *op = value.getOwner();
    Value row = privateRowOf(op);
    OpBuilder builder(op->getParentOfType<CaseOp>()->getParentOp());
    tape = TapeOp::create(builder, op->getLoc(),
                          TapeType::get(row.getType(), value.getType()));
    builder.setInsertionPointAfter(op);
    SaveOp::create(builder, op->getLoc(), value, tape, row);
  }
  return tape;
}

/// A derivative may call a function on what the forward pass has called one on,
/// as that of a sine calls the cosine. This finds the recomputation of such a
/// call, to a function with this op.
static Operation *earlierCall(Operation &op, StringRef name) {
  if (!functionOf(&op) || !isCostly(&op) || op.hasAttr(originAttrName))
    return nullptr;
  for (Operation *other : op.getOperand(0).getUsers()) {
    Operation *later = other->getBlock()->findAncestorOpInBlock(op);
    if (other->hasAttr(originAttrName) &&
        other->getName().getStringRef() == name &&
        llvm::equal(other->getOperands(), op.getOperands()) && later &&
        other->isBeforeInBlock(later))
      return other;
  }
  return nullptr;
}

/// Lets the forward pass make a derivative's call, where that costs it little.
/// A sine and a cosine share nearly all their code.
void SaveValues::callEarlier(Operation &op) {
  if (Operation *same = earlierCall(op, op.getName().getStringRef()))
    return op.replaceAllUsesWith(same);
  if (!isa<math::SinOp, math::CosOp>(op))
    return;
  Operation *partner =
      earlierCall(op, isa<math::SinOp>(op) ? math::CosOp::getOperationName()
                                           : math::SinOp::getOperationName());
  if (!partner)
    return;
  Operation *origin = origins.at(partner->getAttr(originAttrName));
  Operation *call = OpBuilder(origin).clone(op);
  call->setOperand(0, origin->getOperand(0));
  OpBuilder builder(partner);
  op.replaceAllUsesWith(AtOp::create(builder, op.getLoc(),
                                     storeOf(call->getResult(0)),
                                     privateRowOf(partner)));
}

/// Goes backwards, so that what only a saved value needed is dead, not saved.
void SaveValues::replaceIn(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (!op.use_empty())
      callEarlier(op);
    if (Operation *origin = origins.lookup(op.removeAttr(originAttrName))) {
      OpBuilder builder(op.getContext());
      builder.setInsertionPointAfter(&op);
      for (auto [again, first] :
           llvm::zip_equal(op.getResults(), origin->getResults()))
        if (!again.use_empty())
          again.replaceAllUsesWith(AtOp::create(
              builder, op.getLoc(), storeOf(first), privateRowOf(&op)));
    }
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        replaceIn(inner);
  }
}

void SaveValues::runOnOperation() {
  origins.clear();
  tapes.clear();
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  bool forward = true;
  for (Operation &step : program.getOps()) {
    forward &= !isa<SeedOp>(step);
    if (forward)
      step.walk([&](Operation *op) {
        if (Attribute number = op->removeAttr(originAttrName))
          origins[number] = op;
      });
    else if (Sweep sweep = &step)
      replaceIn(sweep.body());
  }
}

} // namespace espalier::autodiff
