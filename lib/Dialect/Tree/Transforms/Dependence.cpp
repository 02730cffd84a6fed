// Which of a case's values are the same for many rows, and the code that then
// computes them once.

#include "Dependence.h"

#include "espalier/Dialect/Tree/IR/Axis.h"

#include "espalier/Dialect/Costs.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::tree {

using Kind = Source::Kind;

Source Source::with(Source other) const {
  if (kind == Kind::Key && other.kind == Kind::Key && key != other.key)
    return {Kind::Choice};
  return kind < other.kind ? other : *this;
}

Sources::Sources(CaseOp rowCase) {
  rowCase.getBody().walk([&](Operation *op) {
    if (auto param = dyn_cast<ParamOp>(op);
        param &&
        !membersOfFamily(lookup<ParameterOp>(op, param.getParameterAttr())))
      param.getCreditMutable().clear();
    Source source = judge(op);
    sources[op] = source;
  });
}

bool isKey(FieldOp field) {
  auto datum = lookup<DatumOp>(field, field.getDatumAttr());
  return isa<NodeType>(field.getRow().getType()) && !isPer(datum) &&
         (datum.getVocabulary() || datum.getClasses());
}

bool staysAtItsRow(Operation *op) {
  return isa<UnreadOp, DropoutMaskOp, PositionOp, YieldOp>(op) ||
         !isMemoryEffectFree(op);
}

/// `sources` must be complete for the op's operands and the ops inside it.
Source Sources::judge(Operation *op) const {
  if (auto field = dyn_cast<FieldOp>(op); field && isKey(field))
    return {Kind::Key, field};
  if (staysAtItsRow(op))
    return {Kind::Row};
  Source source;
  for (Value operand : op->getOperands()) {
    Source own = of(operand);
    bool chooses = isa<ParamOp, IndexOp>(op) && !own.isShared() &&
                   operand.getType().isInteger();
    source = source.with(chooses ? Source{Kind::Choice} : own);
  }
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      source = source.with(sources.at(&inner));
  // A branch that reads the key itself needs the node, which a key's row lacks.
  if (source.key && op->isProperAncestor(source.key))
    return {Kind::Row};
  return source;
}

Source Sources::of(Value value) const {
  auto known = sources.find(value.getDefiningOp());
  if (known != sources.end())
    return known->second;
  return {matchPattern(value, m_Constant()) ? Kind::Weights : Kind::Row};
}

Source Sources::of(Operation *op) const {
  return sources.at(isa<scf::YieldOp>(op) ? op->getParentOp() : op);
}

bool runsForNodes(Operation *op) {
  return op->getParentOfType<ReduceOp>() ||
         isa<NodeType>(op->getParentOfType<CaseOp>().getRow().getType());
}

int64_t workOf(Operation *op) {
  if (isa<ParamOp, arith::ConstantOp>(op) || op->hasTrait<MovesElements>())
    return 0;
  int64_t elements = 0;
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      elements = std::max(elements, llvm::product_of(shapeOf(type)));
  // Even the smallest matrix takes many products, or divisions in turn.
  if (isa<SolveOp, LogDetOp, CholeskyOp, MatrixExpOp>(op))
    return costs::leastDerivedWork + elements;
  return isCostly(op) ? 4 * elements : elements;
}

Value CodePool::copyOf(const Slice &slice, Value leaf) {
  IRMapping copies;
  for (Value own : slice.leaves)
    copies.map(own, leaf);
  return copyOf(slice, std::move(copies));
}

Value CodePool::copyOf(const Slice &slice, IRMapping copies) {
  auto copy = [&](Operation *op) {
    Operation *fresh = op->clone(copies);
    code.push_back(fresh);
    auto earlier = llvm::find_if(code, [&](Operation &other) {
      return OperationEquivalence::isEquivalentTo(
          &other, fresh, OperationEquivalence::IgnoreLocations);
    });
    copies.map(op->getResults(), earlier->getResults());
    if (&*earlier != fresh)
      fresh->erase();
  };
  auto copyIfConstant = [&](Value value) {
    if (!copies.contains(value) && matchPattern(value, m_Constant()))
      copy(value.getDefiningOp());
  };
  for (Operation *op : slice.ops) {
    llvm::for_each(valuesUsedBy(op), copyIfConstant);
    copy(op);
  }
  copyIfConstant(slice.values.front());
  return copies.lookup(slice.values.front());
}

CaseOp CodePool::moveToMap(OpBuilder &builder, Type row, ArrayRef<Value> values,
                           StringRef label) {
  Location loc = values.front().getLoc();
  CaseOp rowCase = openMap(builder, loc, row, {}, values, label);
  Block &body = rowCase.getBody().front();
  body.getOperations().splice(body.end(), code.getOperations());
  YieldOp::create(builder, loc, values);
  return rowCase;
}

} // namespace espalier::tree
