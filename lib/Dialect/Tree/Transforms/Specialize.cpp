// Splits cases so that none tests its own node's constructor.

#include "Slice.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include <map>

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SPECIALIZE
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct Specialize : impl::SpecializeBase<Specialize> {
  void runOnOperation() override;
};
} // namespace

/// What an op asks about a case's own node, answered for one constructor: a
/// test's result, or whether a loop can have members.
static std::optional<bool> answer(Operation *op, ConstructorOp constructor) {
  if (auto test = dyn_cast<IsOp>(op))
    return lists(test.getConstructors(), constructor.getLabel());
  auto loop = dyn_cast<ReduceOp>(op);
  if (!loop || loop.getSet() != NodeSet::Children)
    return std::nullopt;
  return llvm::any_of(nodeFieldsOf(constructor), [&](MemberOp member) {
    return !loop.getField() || member.getLabelAttr() == loop.getFieldAttr();
  });
}

static void applyAnswers(CaseOp rowCase, ConstructorOp constructor) {
  // Inner ops first, since removing a loop removes what is in it.
  rowCase.walk([&](Operation *op) {
    if (!llvm::is_contained(op->getOperands(), rowCase.getRow()))
      return;
    std::optional<bool> known = answer(op, constructor);
    auto loop = dyn_cast<ReduceOp>(op);
    if (!known || (loop && *known))
      return;
    Emitter builder(op->getLoc(), op);
    for (OpResult result : op->getResults()) {
      Type type = result.getType();
      if (!loop) {
        result.replaceAllUsesWith(constant(builder, type, *known));
        continue;
      }
      Combiner combiner = loop.getCombiner(result.getResultNumber());
      result.replaceAllUsesWith(
          isReal(type) ? constant(builder, type, startOf(combiner))
                       : constant(builder, type, integerStartOf(combiner)));
    }
    op->erase();
  });
}

static void specialize(CaseOp rowCase) {
  std::map<std::vector<bool>, size_t> numbers;
  SmallVector<SmallVector<ConstructorOp>> groups;
  for (ConstructorOp constructor : constructorsOf(rowCase)) {
    std::vector<bool> answers;
    for (Operation *user : rowCase.getRow().getUsers())
      answers.push_back(answer(user, constructor).value_or(false));
    size_t number = numbers.try_emplace(answers, groups.size()).first->second;
    groups.resize(numbers.size());
    groups[number].push_back(constructor);
  }
  if (groups.size() == 1)
    applyAnswers(rowCase, groups.front().front());
  if (groups.size() <= 1)
    return;
  OpBuilder builder(rowCase);
  for (ArrayRef<ConstructorOp> group : groups) {
    auto copy = cast<CaseOp>(builder.clone(*rowCase));
    copy.setConstructorsAttr(builder.getStrArrayAttr(llvm::map_to_vector(
        group, [](ConstructorOp member) { return member.getLabel(); })));
    applyAnswers(copy, group.front());
  }
  rowCase.erase();
}

void Specialize::runOnOperation() {
  llvm::for_each(casesOf(getOperation()), specialize);
}

} // namespace espalier::tree
