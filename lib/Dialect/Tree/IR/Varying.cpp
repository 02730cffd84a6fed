// Follows the `per` data, and the masks of dropout, through a program.

#include "espalier/Dialect/Tree/IR/Varying.h"

using namespace mlir;

namespace espalier::tree {

Varying::Varying(ProgramOp program) {
  for (Sweep sweep : sweepsOf(program))
    for (size_t known = -1; std::exchange(known, size()) != size();)
      for (CaseOp rowCase : sweep.cases()) {
        Block &body = rowCase.getBody().front();
        follow(body);
        for (auto [column, value] :
             llvm::zip_equal(rowCase.getFills(), body.back().getOperands()))
          if ((*this)(value)) {
            add(column);
            add(finishedColumn(column));
          }
      }
}

void Varying::follow(Block &block) {
  for (Operation &op : block) {
    if (auto letter = dyn_cast<LetterOp>(op))
      add(letter.getNumber());
    else if (readsPerDatum(&op) || drawsByPosition(&op) ||
             isa<PositionOp>(op) ||
             llvm::any_of(op.getOperands(), std::ref(*this)))
      values.insert_range(op.getResults());
    for (Region &region : op.getRegions())
      for (Block &inner : region) {
        follow(inner);
        for (auto [yielded, result] :
             llvm::zip(inner.back().getOperands(), op.getResults()))
          if ((*this)(yielded))
            add(result);
      }
  }
}

bool Varying::touches(Operation *op) const {
  return llvm::any_of(op->getOperands(), std::ref(*this)) ||
         llvm::any_of(op->getResults(), std::ref(*this));
}

bool Varying::isMasked(Operation *op) const {
  while ((op = op->getParentOfType<scf::IfOp>()))
    if ((*this)(op->getOperand(0)))
      return true;
  return false;
}

Operation *Varying::findChosenNode() const {
  for (Value value : values)
    if (isa<NodeType>(value.getType()))
      return value.getDefiningOp();
  return nullptr;
}

} // namespace espalier::tree
