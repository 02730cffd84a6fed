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
  void skipIfEmpty(ContractOp product);
};
} // namespace

/// The product of a table's matrix with zeros, from its first term alone. The
/// optimiser updates each row that was read, even if its gradient is zero.
static Value firstTermOf(Emitter &builder, Weight weight, Type type) {
  SmallVector<Value> indices(weight.param.getIndices());
  weight.corner.resize(shapeOf(weight.value.getType()).size());
  for (int64_t index : weight.corner)
    indices.push_back(constant(builder, builder.getI64Type(), index));
  Type real = getElementTypeOrSelf(type);
  Expr element(builder, ParamOp::create(
                            builder, real, weight.param.getParameter(), indices,
                            weight.param.getCredit(), weight.param.getHeld()));
  Value term = element * 0, zero = constant(builder, builder.getI64Type(), 0);
  for (size_t rank = 1; rank <= shapeOf(type).size(); ++rank)
    term = PlaceOp::create(builder,
                           typeWithShape(real, shapeOf(type).take_back(rank)),
                           term, 0, zero);
  return term;
}

void SkipEmptySums::skipIfEmpty(ContractOp product) {
  Weight weight = weightOf(product);
  Value matrix = weight ? weight.value : keyedMatrixOf(product);
  if (!matrix)
    return;
  bool table =
      weight && lookup<ParameterOp>(product, weight.param.getParameterAttr())
                    .getVocabulary();
  // The matrix of an open vocabulary's key may be a function of a table's row.
  if (KeyOfOp key = keyOfMatrix(matrix);
      key && !countKeys(key, key.getType().getDatum()))
    return;
  if ((table && !tables) || (weight && !weight.param.getIndices().empty() &&
                             !isWorthBatching(matrix.getType())))
    return;
  auto input = dyn_cast<OpResult>(
      product->getOperand(product.getLhs() == matrix ? 1 : 0));
  auto loop = input ? dyn_cast<ReduceOp>(input.getOwner()) : ReduceOp();
  if (!loop || loop.getSet() != NodeSet::Children ||
      loop.getCombiner(input.getResultNumber()) != Combiner::Sum)
    return;

  Emitter builder(product.getLoc(), product);
  Expr count(builder, CountOp::create(builder, loop.getSet(), loop.getNode(),
                                      loop.getFieldAttr()));
  Type type = product.getType();
  auto branch =
      scf::IfOp::create(builder, type, count > 0, /*withElseRegion=*/true);
  product->replaceAllUsesWith(branch);
  product->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  // Then a leaf need not write its zeros down either.
  if (loop->hasOneUse() && loop->getBlock() == branch->getBlock())
    loop->moveBefore(product);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, product.getResult());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, table ? firstTermOf(builder, weight, type)
                                      : Value(constant(builder, type, 0)));
}

void SkipEmptySums::runOnOperation() {
  SmallVector<ContractOp> products;
  getOperation().walk([&](ContractOp op) { products.push_back(op); });
  for (ContractOp product : products)
    skipIfEmpty(product);
}

} // namespace espalier::tree
