// Matrices whose number only the data tells.

#include "KeyedMatrices.h"

using namespace mlir;

namespace espalier::batch {

bool isWorthSorting(Operation *op, Type matrix) {
  // No two keys have the same matrix.
  return tree::isWorthBatching(matrix) &&
         !isa<tree::KeyType>(op->getParentOfType<RangeOp>().getRow());
}

Value numberOfKey(Operation *user, Value key) {
  OpBuilder builder(user);
  return UnrealizedConversionCastOp::create(builder, user->getLoc(),
                                            builder.getI64Type(), key)
      .getResult(0);
}

/// The name of the derived table that a buffer of keys holds, such as
/// `f(Token.relation)`, which is for profiles and remarks.
static StringRef tableIn(Value buffer) {
  RangeOp filler;
  for (Operation *user : buffer.getUsers()) {
    if (auto derive = dyn_cast<DeriveOp>(user))
      return derive.getParameter();
    if (isa<StoreOp>(user))
      filler = user->getParentOfType<RangeOp>();
  }
  if (!filler)
    return {};
  auto program = filler->getParentOfType<ProgramOp>();
  std::string name =
      ("f(" + cast<tree::KeyType>(filler.getRow()).getDatum().getValue() + ")")
          .str();
  while (tree::lookup<tree::ParameterOp>(
      program, FlatSymbolRefAttr::get(program.getContext(), name)))
    name.insert(1, "'");
  OpBuilder builder(program);
  auto table = tree::ParameterOp::create(
      builder, buffer.getLoc(), name,
      tree::tableOf(bufferTypeOf(buffer).getValue()), /*frozen=*/false,
      /*derived=*/true, FlatSymbolRefAttr(), DenseElementsAttr(), ArrayAttr(),
      DictionaryAttr());
  builder.setInsertionPointAfter(filler);
  DeriveOp::create(builder, filler.getLoc(), name, buffer);
  return table.getSymName();
}

tree::Weight weightOrKeyedMatrixOf(tree::ContractOp product) {
  Value matrix = tree::keyedMatrixOf(product);
  if (!matrix || product->use_empty())
    return tree::weightOf(product);
  auto load = matrix.getDefiningOp<LoadOp>();
  StringRef table = tableIn(load.getBuffer());
  if (table.empty())
    return {};
  Value number = numberOfKey(product, load.getRow());
  OpBuilder builder(product);
  return {matrix,
          tree::ParamOp::create(builder, product.getLoc(), matrix.getType(),
                                table, number, Value(), /*held=*/false)};
}

} // namespace espalier::batch
