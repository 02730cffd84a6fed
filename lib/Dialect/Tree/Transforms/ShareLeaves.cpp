// Multiplies a weight by the value of a leaf once for all the leaves that have
// one key.
//
// A leaf with a key of its own stays in its level's product. It would gain
// nothing, and the level's few rows would have less to share the weight with.

#include "Dependence.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SHARELEAVES
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// A part of a product's input that follows from the key of one child, where
/// that child is a leaf.
struct Repeat {
  Value child;
  KeyType key;
  Slice fromColumns;
  /// For each leaf of `fromColumns`: how that column follows from the key.
  SmallVector<Slice, 1> columns;
};

/// The map over one set of keys, and the reads that wait for its columns.
struct RepeatMap {
  CodePool pool;
  SmallVector<Value> products; ///< In the pool.
  SmallVector<scf::IfOp> readers;
};

/// Rewrites the products of one case.
class Sharer {
public:
  explicit Sharer(CaseOp rowCase) : rowCase(rowCase) {}
  void run();

private:
  std::optional<StringAttr> fieldOf(Value child);
  std::optional<Repeat> repeatOf(Value part, int64_t outputs);
  Value readIfRepeated(ContractOp product, Value part, const Repeat &repeat);
  void split(ContractOp product);
  void finish(KeyType key, RepeatMap &map);

  CaseOp rowCase;
  llvm::MapVector<KeyType, std::unique_ptr<RepeatMap>> maps;
};

struct ShareLeaves : impl::ShareLeavesBase<ShareLeaves> {
  void runOnOperation() override;
};

} // namespace

static bool canLeaveItsRow(const Slice &slice) {
  return slice.movable && !slice.contains(staysAtItsRow);
}

/// If a value is a class or a vocabulary's value of a node, or the key row of
/// one: that datum.
static FlatSymbolRefAttr keyAt(Value node, Value value) {
  if (auto key = value.getDefiningOp<KeyOfOp>(); key && key.getNode() == node)
    return key.getType().getDatum();
  auto field = value.getDefiningOp<FieldOp>();
  return field && field.getRow() == node && isKey(field) ? field.getDatumAttr()
                                                         : FlatSymbolRefAttr();
}

/// How a column is computed at a constructor, from keys if it can be.
static Slice sliceOf(Value column, ConstructorOp constructor) {
  auto result = cast<OpResult>(finishedColumn(column));
  Sweep sweep = result.getOwner();
  Value own = sweep.body().getArgument(result.getResultNumber());
  CaseOp filler = *llvm::find_if(sweep.body().getOps<CaseOp>(), [&](CaseOp op) {
    return llvm::is_contained(op.getFills(), own) &&
           llvm::is_contained(constructorsOf(op), constructor);
  });
  return {filler,
          filler.getBody().front().back().getOperand(
              llvm::find(filler.getFills(), own) - filler.getFills().begin()),
          [&](Value value) { return bool(keyAt(filler.getRow(), value)); }};
}

/// The one datum that some slices follow from, or null.
static FlatSymbolRefAttr onlyKeyOf(MutableArrayRef<Slice> slices) {
  SmallVector<FlatSymbolRefAttr> data;
  for (Slice &slice : slices)
    for (Value leaf : slice.leaves)
      data.push_back(keyAt(slice.source.getRow(), leaf));
  return !data.empty() && llvm::all_equal(data) &&
                 llvm::all_of(slices, canLeaveItsRow)
             ? data.front()
             : FlatSymbolRefAttr();
}

/// If a node stands for all the children in a field of the case's own: that
/// field, which is null for all the fields.
std::optional<StringAttr> Sharer::fieldOf(Value child) {
  if (ReduceOp loop = childLoopOf(child);
      loop && loop.getNode() == rowCase.getRow())
    return loop.getFieldAttr();
  auto step = child.getDefiningOp<ChildOp>();
  if (step && step.getNode() == rowCase.getRow())
    return step.getFieldAttr();
  return std::nullopt;
}

std::optional<Repeat> Sharer::repeatOf(Value part, int64_t outputs) {
  int64_t inputs = shapeOf(part.getType()).front();
  if (std::min(inputs, outputs) < costs::leastRepeatedWidth ||
      inputs * outputs < costs::leastRepeatedElements ||
      inputs * outputs > costs::mostRepeatedElements)
    return std::nullopt;
  Slice slice(rowCase, part, [&](Value value) {
    auto read = value.getDefiningOp<AtOp>();
    return read && isa<ColumnType>(read.getStore().getType()) &&
           fieldOf(read.getRow());
  });
  auto reads = llvm::map_to_vector(
      slice.leaves, [](Value leaf) { return leaf.getDefiningOp<AtOp>(); });
  if (reads.empty() || !canLeaveItsRow(slice))
    return std::nullopt;
  Value child = reads.front().getRow();
  if (llvm::any_of(reads, [&](AtOp read) { return read.getRow() != child; }))
    return std::nullopt;

  Builder builder(rowCase);
  ArrayAttr parents = builder.getStrArrayAttr(
      llvm::map_to_vector(constructorsOf(rowCase), [](ConstructorOp parent) {
        return parent.getLabel();
      }));
  for (ConstructorOp leaf : constructorsOf(rowCase, child.getType())) {
    auto columns = llvm::map_to_vector<1>(
        reads, [&](AtOp read) { return sliceOf(read.getStore(), leaf); });
    if (FlatSymbolRefAttr datum = onlyKeyOf(columns))
      return Repeat{child,
                    KeyType::get(builder.getContext(), datum,
                                 leaf.getLabelAttr(), parents,
                                 fieldOf(child).value_or(StringAttr())),
                    slice, columns};
  }
  return std::nullopt;
}

/// Puts the product with a part under a branch, whose other side is to read it
/// from a map. Returns the branch's result.
Value Sharer::readIfRepeated(ContractOp product, Value part,
                             const Repeat &repeat) {
  std::unique_ptr<RepeatMap> &map = maps[repeat.key];
  if (!map) {
    map = std::make_unique<RepeatMap>();
    map->pool.code.addArgument(repeat.child.getType(), product.getLoc());
  }
  CodePool &pool = map->pool;
  IRMapping copies;
  for (auto [read, column] :
       llvm::zip_equal(repeat.fromColumns.leaves, repeat.columns)) {
    Value node = CaseOp(column.source).getRow();
    IRMapping atLeaf;
    atLeaf.map(node, pool.code.getArgument(0));
    copies.map(read,
               pool.copyOf(Slice(column.source, column.values,
                                 [&](Value value) { return value == node; }),
                           atLeaf));
  }
  copies.map(part, pool.copyOf(repeat.fromColumns, copies));
  map->products.push_back(
      pool.copyOf(Slice(rowCase, product.getResult(),
                        [&](Value value) { return value == part; }),
                  copies));

  ImplicitLocOpBuilder builder(product.getLoc(), product);
  auto branch =
      scf::IfOp::create(builder, product.getType(),
                        HasKeyOp::create(builder, repeat.child, repeat.key),
                        /*withElseRegion=*/true);
  product->moveBefore(branch.elseBlock(), branch.elseBlock()->end());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, product.getResult());
  map->readers.push_back(branch);
  return branch.getResult(0);
}

/// Whether a product is of one matrix, the same for all rows, and a
/// vector.
static bool hasFixedMatrix(CaseOp rowCase, ContractOp product) {
  Weight weight = weightOf(product);
  auto [lhs, rhs, result] = product.getTerms();
  return weight && !weight.param.getHeld() &&
         shapeOf(weight.value.getType()).size() == 2 &&
         lhs.size() + rhs.size() == 3 && result.size() == 1 &&
         !(lhs.contains(result) && rhs.contains(result)) &&
         Slice(rowCase, weight.value, [](Value) { return false; }).movable;
}

/// Makes a product the sum of one for each part of its input that may repeat,
/// and one for each run of other parts.
void Sharer::split(ContractOp product) {
  if (!hasFixedMatrix(rowCase, product))
    return;
  Value matrix = weightOf(product).value;
  unsigned side = product.getLhs() == matrix ? 0 : 1;
  Value input = product->getOperand(1 - side);
  int64_t outputs = shapeOf(product.getType()).front();
  SmallVector<Value> parts = {input};
  if (auto concat = input.getDefiningOp<ConcatOp>();
      concat && !repeatOf(input, outputs))
    parts = concat.getInputs();
  auto repeats = llvm::map_to_vector<2>(
      parts, [&](Value part) { return repeatOf(part, outputs); });
  if (llvm::none_of(repeats, std::mem_fn(&std::optional<Repeat>::has_value)))
    return;

  Emitter builder(product.getLoc(), product);
  std::array<StringRef, 3> terms = product.getTerms();
  auto axis = static_cast<int64_t>(terms[side].find(terms[1 - side]));
  Expr sum;
  int64_t offset = 0;
  for (size_t first = 0, end = 0; first < parts.size(); first = end) {
    const std::optional<Repeat> &repeat = repeats[first];
    int64_t width = 0;
    do
      width += shapeOf(parts[end++].getType()).front();
    while (!repeat && end < parts.size() && !repeats[end]);
    Value part = parts[first];
    if (end > first + 1)
      part = ConcatOp::create(builder, resized(part.getType(), 0, width),
                              ArrayRef(parts).slice(first, end - first), 0);
    Value columns = slice(Expr(builder, matrix), axis, offset, width);
    offset += width;
    auto own = ContractOp::create(builder, product.getType(), product.getSpec(),
                                  side ? part : columns, side ? columns : part);
    Expr term(builder, repeat ? readIfRepeated(own, part, *repeat) : own);
    sum = sum ? sum + term : term;
  }
  product.getResult().replaceAllUsesWith(sum);
  product.erase();
}

void Sharer::finish(KeyType key, RepeatMap &map) {
  OpBuilder builder(rowCase->getParentOp());
  CaseOp keyCase = map.pool.moveToMap(builder, key, map.products, "repeated");
  builder.setInsertionPointToStart(&keyCase.getBody().front());
  Value node = map.pool.code.getArgument(0);
  node.replaceAllUsesWith(KeyNodeOp::create(builder, node.getLoc(),
                                            node.getType(), keyCase.getRow()));
  for (auto [branch, column] :
       llvm::zip_equal(map.readers, keyCase->getParentOp()->getResults())) {
    auto reader =
        ImplicitLocOpBuilder::atBlockBegin(branch.getLoc(), branch.thenBlock());
    Value child = branch.getCondition().getDefiningOp<HasKeyOp>().getNode();
    Value read =
        AtOp::create(reader, column, KeyOfOp::create(reader, key, child));
    scf::YieldOp::create(reader, read);
  }
}

/// The map serves all the children that repeat, so a product that only some
/// nodes need stays as it is.
void Sharer::run() {
  SmallVector<ContractOp> products;
  rowCase.walk([&](ContractOp product) {
    auto loop = dyn_cast<ReduceOp>(product->getParentOp());
    if (loop ? loop->getParentOp() == rowCase && fieldOf(loop.getMember())
             : product->getParentOp() == rowCase)
      products.push_back(product);
  });
  for (ContractOp product : products)
    split(product);
  for (auto &[key, map] : maps)
    finish(key, *map);
}

void ShareLeaves::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program || hasAxis(program))
    return;
  for (CaseOp rowCase : casesOf(getOperation()))
    if (!isa<RecurOp>(rowCase->getParentOp()))
      Sharer(rowCase).run();
}

} // namespace espalier::tree
