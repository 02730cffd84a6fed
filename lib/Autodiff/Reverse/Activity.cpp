// Activity analysis: which values need an adjoint.

#include "Activity.h"
#include "Rules/Rules.h"

#include "espalier/Autodiff/Passes.h"
#include "espalier/Dialect/Tree/Functions/Functions.h"

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {

FlatSymbolRefAttr symbolReadBy(Operation *op) {
  if (auto param = dyn_cast_or_null<ParamOp>(op); param && !param.getHeld())
    return param.getParameterAttr();
  if (auto field = dyn_cast_or_null<FieldOp>(op); field && !field.getHeld())
    return field.getDatumAttr();
  return {};
}

/// The real values and columns that an adjoint of `value` would flow to.
static SmallVector<Value> differentiableInputs(Value value) {
  if (isa_and_nonnull<StopGradientOp, DropoutMaskOp>(value.getDefiningOp()))
    return {};
  SmallVector<Value> inputs = inputsOf(value);
  llvm::erase_if(inputs, [](Value input) {
    return !isReal(valueTypeOf(input.getType()));
  });
  return inputs;
}

Activity::Activity(EntryOp entry, ArrayRef<Attribute> wrt)
    : program(entry->getParentOfType<ProgramOp>()) {
  llvm::SetVector<Value> useful;
  for (Value column : entry.getValues())
    if (isReal(valueTypeOf(column.getType())))
      useful.insert(column);
  DenseMap<Value, SmallVector<Value>> dependents;
  SmallVector<Value> varied;
  for (size_t next = 0; next < useful.size(); ++next) {
    Value value = useful[next];
    FlatSymbolRefAttr symbol = symbolReadBy(value.getDefiningOp());
    if (symbol && llvm::is_contained(wrt, symbol)) {
      read.insert(symbol);
      varied.push_back(value);
    }
    for (Value input : differentiableInputs(value)) {
      dependents[input].push_back(value);
      useful.insert(input);
    }
  }
  while (!varied.empty())
    if (Value value = varied.pop_back_val(); active.insert(value).second)
      varied.append(dependents.lookup(value));
}

LogicalResult Activity::checkDerivatives() const {
  DenseSet<Location> reported;
  program->walk([&](Operation *op) {
    if (op->getNumRegions() || op->getNumResults() != 1 ||
        !isActive(op->getResult(0)) || hasRule(op) || op->hasTrait<Read>() ||
        !reported.insert(op->getLoc()).second)
      return;
    const ElementFunction *function = functionOf(op);
    StringRef name = function ? function->name : op->getName().stripDialect();
    emitError(op->getLoc())
        << name << " has no derivative, but the gradient passes through it; "
        << "write stop_gradient(" << name << "(x)) to hold it constant, or "
        << "x + stop_gradient(" << name << "(x) - x) to pass straight through";
  });
  return success(reported.empty());
}

LogicalResult checkLoss(ModuleOp module) {
  SmallVector<Attribute> trained;
  for (auto parameter : module.getOps<ParameterOp>())
    if (!parameter.getFrozen())
      trained.push_back(FlatSymbolRefAttr::get(parameter));
  for (auto entry : onlyOp<ProgramOp>(module).getOps<EntryOp>()) {
    if (entry.getKind() != EntryKind::Loss)
      continue;
    Activity activity(entry, trained);
    if (failed(activity.checkDerivatives()))
      return failure();
    for (auto parameter : module.getOps<ParameterOp>())
      if (!parameter.getFrozen() &&
          !activity.reaches(FlatSymbolRefAttr::get(parameter)))
        emitWarning(parameter.getLoc())
            << "the parameter " << parameter.getSymName()
            << " does not reach the loss, so its gradient is zero";
  }
  return success();
}

} // namespace espalier::autodiff
