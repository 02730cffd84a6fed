// Computes what depends on a key alone once for each distinct key.

#include "Dependence.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SHAREROWS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// What is to run once for each value of one datum, from all the cases.
struct KeyMap {
  /// Adds the map, and has the cases read it.
  void finish(KeyType key);

  struct Use {
    Value value;
    Value node;
    Value copy; ///< In the pool.
  };
  CodePool pool;
  SmallVector<Use> uses;
};

using KeyMaps = llvm::MapVector<Attribute, std::unique_ptr<KeyMap>>;

/// Finds what one case should take from maps over keys.
class Sharer {
public:
  Sharer(CaseOp rowCase, KeyMaps &maps)
      : rowCase(rowCase), sources(rowCase), maps(maps) {}
  void run();

private:
  bool isWorthSharing(const Slice &slice, FieldOp key) const;
  void consider(Value value);
  void remarkOn(Operation *op);

  CaseOp rowCase;
  Sources sources;
  KeyMaps &maps;
  DenseSet<Value> considered;
  /// The ops that follow one with a remark, and so need none.
  DenseSet<Operation *> remarked;
};

struct ShareRows : impl::ShareRowsBase<ShareRows> {
  void runOnOperation() override;
};

} // namespace

bool Sharer::isWorthSharing(const Slice &slice, FieldOp key) const {
  int64_t work = 0;
  bool product = false, costly = false;
  for (Operation *member : slice.ops)
    member->walk([&](Operation *op) {
      if (sources.of(op).kind != Source::Kind::Key)
        return;
      work += workOf(op);
      product |= isWeightProduct(op);
      costly |= isCostly(op);
    });
  Value value = slice.values.front();
  // The map has the keys of all nodes, however few of them need the value.
  if (product || !runsForNodes(value.getDefiningOp()))
    return product;
  bool matrix = isWorthBatching(value.getType());
  if (matrix && llvm::any_of(value.getUsers(), llvm::IsaPred<ContractOp>))
    return true;
  int64_t keys = countKeys(key, key.getDatumAttr());
  if (keys == 0 || keys > costs::fewKeys)
    return costly && work >= costs::leastDerivedWork;
  return (costly || matrix) && work >= costs::leastSharedWork;
}

/// Shares a value that row-wise code uses, or what it is cheaply made from.
void Sharer::consider(Value value) {
  FieldOp key = sources.of(value).key;
  Operation *op = value.getDefiningOp();
  if (!key || isa<FieldOp, ParamOp>(op) || asWeight(value) ||
      !considered.insert(value).second)
    return;
  // A column holds no tensor of conditions.
  if (isa<BroadcastOp>(op) ||
      (isa<ShapedType>(value.getType()) && !isReal(value.getType()))) {
    for (Value operand : op->getOperands())
      consider(operand);
    return;
  }
  Slice slice(rowCase, value,
              [&](Value leaf) { return leaf == key.getResult(); });
  if (!isWorthSharing(slice, key))
    return;
  std::unique_ptr<KeyMap> &map = maps[key.getDatumAttr()];
  if (!map) {
    map = std::make_unique<KeyMap>();
    map->pool.code.addArgument(key.getType(), key.getLoc());
  }
  map->uses.push_back({value, key.getRow(),
                       map->pool.copyOf(slice, map->pool.code.getArgument(0))});
}

void Sharer::remarkOn(Operation *op) {
  if (llvm::any_of(op->getOperands(), [&](Value operand) {
        return remarked.contains(operand.getDefiningOp());
      })) {
    remarked.insert(op);
  } else if (isCostly(op) && !isWeightProduct(op) && runsForNodes(op) &&
             isWorthBatching(op->getOperand(0).getType())) {
    remarked.insert(op);
    emitRemark(op->getLoc(),
               "each node computes this function of the weights anew: "
               "something other than one field chooses their part");
  }
}

void Sharer::run() {
  rowCase.getBody().walk([&](Operation *op) {
    Source source = sources.of(op);
    if (source.kind == Source::Kind::Choice)
      remarkOn(op);
    if (!source.isShared())
      for (Value operand : op->getOperands())
        consider(operand);
  });
}

void KeyMap::finish(KeyType key) {
  llvm::SetVector<Value> copies;
  for (const Use &use : uses)
    copies.insert(use.copy);
  auto first = uses.front().value.getDefiningOp()->getParentOfType<CaseOp>();
  OpBuilder builder(first->getParentOp());
  CaseOp rowCase = pool.moveToMap(builder, key, copies.getArrayRef(), "shared");
  builder.setInsertionPointToStart(&rowCase.getBody().front());
  Value leaf = pool.code.getArgument(0);
  leaf.replaceAllUsesWith(
      KeyValueOp::create(builder, leaf.getLoc(), rowCase.getRow()));

  for (auto [value, node, copy] : uses) {
    Value column = rowCase->getParentOp()->getResult(llvm::find(copies, copy) -
                                                     copies.begin());
    builder.setInsertionPointAfterValue(value);
    Value row = KeyOfOp::create(builder, value.getLoc(), key, node);
    value.replaceAllUsesWith(
        AtOp::create(builder, value.getLoc(), column, row));
  }
}

void ShareRows::runOnOperation() {
  KeyMaps maps;
  for (CaseOp rowCase : casesOf(getOperation()))
    Sharer(rowCase, maps).run();
  for (auto &[datum, map] : maps)
    map->finish(KeyType::get(&getContext(), cast<FlatSymbolRefAttr>(datum)));
}

} // namespace espalier::tree
