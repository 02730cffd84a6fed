// Splits cases so that none tests its own node's constructor.

#include "Slice.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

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

/// Copies ops of a case. Of a branch on the node's constructor it takes only
/// the side that one constructor does, or each arm would get a copy of all the
/// rest.
static void copyFor(OpBuilder &builder, iterator_range<Block::iterator> ops,
                    ConstructorOp constructor, Value row, IRMapping &copies) {
  auto testsRow = [&](Operation *op) {
    return isa_and_nonnull<IsOp>(op) && op->getOperand(0) == row;
  };
  for (Operation &op : ops) {
    if (testsRow(&op) && llvm::all_of(op.getUsers(), llvm::IsaPred<scf::IfOp>))
      continue;
    Operation *test =
        isa<scf::IfOp>(op) ? op.getOperand(0).getDefiningOp() : nullptr;
    if (testsRow(test)) {
      for (Block &side : op.getRegion(*answer(test, constructor) ? 0 : 1)) {
        copyFor(builder, side.without_terminator(), constructor, row, copies);
        for (auto [result, value] :
             llvm::zip_equal(op.getResults(), side.back().getOperands()))
          copies.map(result, copies.lookupOrDefault(value));
      }
      continue;
    }
    Operation *copy = builder.cloneWithoutRegions(op, copies);
    for (auto [from, to] : llvm::zip_equal(op.getRegions(), copy->getRegions()))
      for (Block &block : from) {
        OpBuilder inner = OpBuilder::atBlockBegin(&to.emplaceBlock());
        for (Value argument : block.getArguments())
          copies.map(argument,
                     to.addArgument(argument.getType(), argument.getLoc()));
        copyFor(inner, block, constructor, row, copies);
      }
  }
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
    IRMapping copies;
    copyFor(builder,
            {rowCase->getIterator(), std::next(rowCase->getIterator())},
            group.front(), rowCase.getRow(), copies);
    auto copy = cast<CaseOp>(rowCase->getPrevNode());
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
