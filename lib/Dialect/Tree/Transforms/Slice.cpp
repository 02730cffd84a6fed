// The part of a case that computes some values, and moving it elsewhere.

#include "Slice.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace espalier::tree {

llvm::SetVector<Value> valuesUsedBy(Operation *op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

Slice::Slice(CaseOp source, ArrayRef<Value> values,
             function_ref<bool(Value)> isLeaf)
    : source(source), values(values) {
  llvm::SetVector<Value> needed(values.begin(), values.end());
  DenseSet<Operation *> members;
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    Operation *op = value.getDefiningOp();
    if (isLeaf(value))
      leaves.push_back(value);
    else if (!op)
      movable = false;
    else if (source->isProperAncestor(op) && members.insert(op).second)
      needed.insert_range(valuesUsedBy(op));
  }
  source.walk([&](Operation *op) {
    if (members.contains(op))
      ops.push_back(op);
  });
}

bool Slice::contains(function_ref<bool(Operation *)> test) const {
  bool found = false;
  for (Operation *op : ops)
    op->walk([&](Operation *inner) { found |= test(inner); });
  return found;
}

/// Fills a map's columns at the constructors that its first case leaves out.
static void fillTheRest(OpBuilder &builder, CaseOp first) {
  SmallVector<ConstructorOp> own = constructorsOf(first);
  SmallVector<StringRef> rest;
  for (ConstructorOp other : constructorsOf(first, first.getRow().getType()))
    if (!llvm::is_contained(own, other))
      rest.push_back(other.getLabel());
  if (rest.empty())
    return;
  Location loc = first.getLoc();
  builder.setInsertionPointAfter(first);
  auto filler = CaseOp::create(builder, loc, first.getRow().getType(),
                               builder.getStrArrayAttr(rest), first.getFills());
  builder.setInsertionPointToStart(&filler.getBody().front());
  auto unread = llvm::map_to_vector(first.getFills(), [&](Value column) {
    return Value(UnreadOp::create(builder, loc, valueTypeOf(column.getType())));
  });
  YieldOp::create(builder, loc, unread);
}

CaseOp openMap(OpBuilder &builder, Location loc, Type row,
               ArrayAttr constructors, ArrayRef<Value> values,
               StringRef label) {
  auto columns = llvm::map_to_vector(values, [&](Value value) -> Type {
    return ColumnType::get(row, value.getType());
  });
  Sweep map = MapOp::create(builder, loc, row, columns).getOperation();
  map.setLabels(SmallVector<StringRef>(values.size(), label));
  builder.setInsertionPointToStart(&map.body());
  auto rowCase = CaseOp::create(builder, loc, row, constructors,
                                map.body().getArguments());
  builder.setInsertionPointToStart(&rowCase.getBody().front());
  return rowCase;
}

ValueRange
Slice::copyToMap(Type row, ArrayAttr constructors, StringRef label,
                 function_ref<Value(OpBuilder &, Value, Value)> leafAt) const {
  OpBuilder builder(source->getParentOp());
  Location loc = values.front().getLoc();
  CaseOp rowCase = openMap(builder, loc, row, constructors, values, label);
  IRMapping copies;
  for (Value leaf : leaves)
    copies.map(leaf, leafAt(builder, leaf, rowCase.getRow()));
  for (Operation *op : ops)
    builder.clone(*op, copies);
  YieldOp::create(builder, loc, llvm::map_to_vector(values, [&](Value value) {
                    return copies.lookupOrDefault(value);
                  }));
  fillTheRest(builder, rowCase);
  return rowCase->getParentOp()->getResults();
}

bool isWeightProduct(Operation *op) {
  auto product = dyn_cast<ContractOp>(op);
  return product && (weightOf(product) || keyedMatrixOf(product));
}

SmallVector<CaseOp> casesOf(ModuleOp module) {
  SmallVector<CaseOp> cases;
  module.walk<WalkOrder::PreOrder>([&](CaseOp rowCase) {
    cases.push_back(rowCase);
    return WalkResult::skip();
  });
  return cases;
}

} // namespace espalier::tree
