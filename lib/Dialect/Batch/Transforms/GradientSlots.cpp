// Takes additions to gradients out of row-wise code.

#include "GradientSlots.h"
#include "MatrixSteps.h"

#include "espalier/Dialect/Batch/Analysis/Collisions.h"
#include "espalier/Dialect/Costs.h"

using namespace mlir;

namespace espalier::batch {

Value newSlots(Operation *near, Value row, Type value) {
  Value slots = newBuffer(near, "slot", row, value);
  OpBuilder builder = OpBuilder::atBlockBegin(
      &near->getParentOfType<PhaseOp>().getBody().front());
  ClearOp::create(builder, near->getLoc(), slots);
  return slots;
}

static bool isSmall(Type type) {
  ArrayRef<int64_t> shape = tree::shapeOf(type);
  return !ShapedType::isDynamicShape(shape) &&
         llvm::product_of(shape) <= costs::largestKeptTerm;
}

void sumAfterwards(AddOp add) {
  if (reachOf(add) == Reach::OwnWord)
    return;
  Value gradient = add.getBuffer();
  Type whole = bufferTypeOf(gradient).getValue();
  Emitter builder(add.getLoc(), add);
  Value terms;
  Choice choice;
  if (tree::privateRowOf(add) && isSmall(add.getValue().getType())) {
    terms = hold(builder, add.getValue(), add, "term").buffer;
    choice = choose(add, add.getIndices(), tree::shapeOf(whole));
  } else if (isSmall(whole)) {
    Value own = add->getParentOfType<RowsOp>().getRow();
    terms = newSlots(add, own, whole);
    AddOp::create(builder, add.getValue(), terms, own, add.getIndices());
  } else {
    emitRemark(add.getLoc())
        << "the gradient of "
        << gradient.getDefiningOp<GradientOp>().getParameter()
        << " is summed a node at a time: it is too large for each node to keep";
    return;
  }
  openAfterSweep(builder, add);
  RowSumOp::create(builder, gradient, terms, choice.buffer, choice.first,
                   choice.count);
  add.erase();
}

} // namespace espalier::batch
