// Skips a product with the sum over no children.

#include "Slice.h"

#include "espalier/Dialect/Expr.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SKIPEMPTYSUMS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct SkipEmptySums : impl::SkipEmptySumsBase<SkipEmptySums> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

static void skipIfEmpty(ContractOp product) {
  Weight weight = weightOf(product);
  // A product with a table's row is never skipped: the optimiser updates each
  // row that is read, even if it is multiplied by zero.
  if (!weight || !weight.param.getIndices().empty())
    return;
  auto input = dyn_cast<OpResult>(
      product->getOperand(product.getLhs() == weight.value ? 1 : 0));
  auto loop = input ? dyn_cast<ReduceOp>(input.getOwner()) : ReduceOp();
  if (!loop || loop.getSet() != NodeSet::Children ||
      loop.getCombiner(input.getResultNumber()) != Combiner::Sum)
    return;

  Emitter builder(product.getLoc(), product);
  Expr count(builder, CountOp::create(builder, loop.getSet(), loop.getNode(),
                                      loop.getFieldAttr()));
  auto branch = scf::IfOp::create(builder, product.getType(), count > 0,
                                  /*withElseRegion=*/true);
  product->replaceAllUsesWith(branch);
  product->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, product.getResult());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, Value(constant(builder, product.getType(), 0)));
}

void SkipEmptySums::runOnOperation() {
  SmallVector<ContractOp> products;
  getOperation().walk([&](ContractOp op) { products.push_back(op); });
  llvm::for_each(products, skipIfEmpty);
}

} // namespace espalier::tree
