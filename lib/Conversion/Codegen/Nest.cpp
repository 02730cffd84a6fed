// The loops of a reduction over a tensor's axes.

#include "Nest.h"

using namespace mlir;

namespace espalier::codegen {

using tree::shapeOf;

Nest::Nest(Operation *op)
    : shape(shapeOf(op->getResult(0).getType())), kept(shape.size()) {
  if (auto collapse = dyn_cast<tree::CollapseOp>(op)) {
    combiner = collapse.getCombiner();
    SmallVector<int64_t> &loops = places.emplace_back();
    int64_t next = 0;
    for (auto [axis, size] :
         llvm::enumerate(shapeOf(collapse.getInput().getType()))) {
      bool dropped =
          llvm::is_contained(collapse.getAxes(), static_cast<int64_t>(axis));
      loops.push_back(dropped ? std::ssize(shape) : next++);
      if (dropped)
        shape.push_back(size);
    }
    return;
  }
  std::array<StringRef, 3> terms = cast<tree::ContractOp>(op).getTerms();
  std::string letters = terms[2].str();
  for (auto [term, operand] : llvm::zip(terms, op->getOperands())) {
    SmallVector<int64_t> &loops = places.emplace_back();
    for (auto [letter, size] : llvm::zip(term, shapeOf(operand.getType()))) {
      if (!llvm::is_contained(letters, letter)) {
        letters += letter;
        shape.push_back(size);
      }
      loops.push_back(static_cast<int64_t>(letters.find(letter)));
    }
  }
}

} // namespace espalier::codegen
