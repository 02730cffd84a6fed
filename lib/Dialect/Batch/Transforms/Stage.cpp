// The part of a row-wise step that runs between two of its products.

#include "Stage.h"
#include "MatrixSteps.h"

#include "espalier/Dialect/Costs.h"

using namespace mlir;

namespace espalier::batch {

static int64_t sizeOf(Value value) {
  return llvm::product_of(tree::shapeOf(value.getType()));
}

/// Whether computing a value again takes more than so many ops and reads. What
/// is smaller than the value counts for nothing, and is judged by itself.
static bool takesMoreThan(Value value, int64_t most) {
  llvm::SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next < needed.size() && most >= 0; ++next) {
    Value part = needed[next];
    Operation *op = part.getDefiningOp();
    if (!op || op->hasTrait<OpTrait::ConstantLike>() ||
        !op->getParentOfType<RowsOp>() || sizeOf(part) < sizeOf(value))
      continue;
    most -= !op->hasTrait<tree::MovesElements>();
    if (!tree::isCostly(op))
      needed.insert_range(tree::inputsOf(part));
  }
  return most < 0;
}

bool isWorthCarrying(Value value) {
  Operation *op = value.getDefiningOp();
  if (!tree::privateRowOf(op))
    return false;
  if (tree::isCostly(op))
    return true;
  Type type = value.getType();
  if (isa<LoadOp>(op) || op->hasTrait<tree::Read>() ||
      !(tree::isReal(type) || type.isInteger(1) || type.isInteger(64)))
    return false;
  return takesMoreThan(value, findHeld(value, op).buffer
                                  ? costs::mostRepeatedIfHeld
                                  : costs::mostRepeatedOps);
}

void Stage::include(Operation *op) {
  for (; op != rows && copied.insert(op).second; op = op->getParentOp())
    members[op->getBlock()].insert(op);
}

void Stage::compute(Value value) {
  computed.insert(value);
  include(value.getDefiningOp());
}

/// The ops around the value are those around its user, and so included already.
void Stage::reload(Value value, Value buffer) {
  reloads[value] = buffer;
  members[value.getParentBlock()].insert(value.getDefiningOp());
}

/// A branch or a loop keeps only the results that this stage computes.
void Stage::copy(OpBuilder &builder, Operation *op) {
  if (!op->getNumRegions()) {
    builder.clone(*op, copies);
    return;
  }
  auto kept = llvm::filter_to_vector(op->getResults(), [&](Value result) {
    return computed.contains(result);
  });
  OperationState state(op->getLoc(), op->getName());
  state.addAttributes(op->getAttrs());
  for (Value operand : op->getOperands())
    state.addOperands(copies.lookupOrDefault(operand));
  for (Value result : kept)
    state.addTypes(result.getType());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *part = builder.create(state);
  copies.map(kept, part->getResults());
  if (auto loop = dyn_cast<tree::ReduceOp>(part))
    loop.setCombinersAttr(
        builder.getArrayAttr(llvm::map_to_vector(kept, [&](OpResult result) {
          return loop.getCombiners()[result.getResultNumber()];
        })));

  OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip(op->getRegions(), part->getRegions())) {
    if (from.empty())
      continue;
    Block &block = from.front();
    Block *fresh = builder.createBlock(&to);
    for (BlockArgument argument : block.getArguments())
      copies.map(argument,
                 fresh->addArgument(argument.getType(), argument.getLoc()));
    copy(builder, block);
    if (op == rows)
      continue;
    Operation *yield = block.getTerminator();
    builder.create(yield->getLoc(), yield->getName().getIdentifier(),
                   llvm::map_to_vector(kept, [&](OpResult result) {
                     return copies.lookupOrDefault(
                         yield->getOperand(result.getResultNumber()));
                   }));
  }
}

void Stage::copy(OpBuilder &builder, Block &block) {
  auto ops = members[&block].takeVector();
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ops) {
    if (copied.contains(op))
      copy(builder, op);
    for (Value result : op->getResults())
      if (Value buffer = reloads.lookup(result))
        copies.map(result,
                   LoadOp::create(builder, op->getLoc(), buffer,
                                  copies.lookup(tree::privateRowOf(op))));
  }
}

void Stage::emit(OpBuilder &builder) {
  if (!members.empty())
    copy(builder, rows);
}

} // namespace espalier::batch
