// Sums the adjoints of repeats after the sweep.
//
// Any two rows may add to one repeat. Within the sweep, that would keep threads
// from sharing a level of one large tree, and with it the level's products.

#include "MatrixSteps.h"

#include "espalier/Dialect/Batch/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_DEFERREPEATS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {
struct DeferRepeats : impl::DeferRepeatsBase<DeferRepeats> {
  void runOnOperation() override;
};
} // namespace

/// A buffer that holds a value wherever it is computed, or null for a constant.
/// The products that take it at other nodes then find it there too.
static Value holdAtSource(Value value) {
  if (matchPattern(value, m_Constant()))
    return {};
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  return hold(builder, value, &*builder.getInsertionPoint(), "factor").buffer;
}

/// `adds` are in one block, and all go to `key`.
static void defer(tree::KeyOfOp key, ArrayRef<AddOp> adds) {
  AddOp first = adds.front();
  Emitter builder(first.getLoc(), first);
  Value children = hold(builder, key.getNode(), first, "child").buffer;
  Value choice = choose(first, {}, {}).buffer;
  auto terms = llvm::map_to_vector(
      adds, [](AddOp add) { return holdAtSource(add.getValue()); });

  openAfterSweep(builder, first);
  Value node = openRows(builder, key.getNode().getType());
  Value row = openRowsBelow(builder, node, bufferTypeOf(choice).getRow());
  auto load = [&](Value buffer) -> Value {
    bool ofNode = bufferTypeOf(buffer).getRow() == node.getType();
    return LoadOp::create(builder, buffer, ofNode ? node : row);
  };
  auto branch = scf::IfOp::create(builder, Expr(builder, load(choice)) >= 0,
                                  /*withElseRegion=*/false);
  builder.setInsertionPointToStart(branch.thenBlock());
  Value repeat = tree::KeyOfOp::create(builder, key.getType(), load(children));
  for (auto [own, term] : llvm::zip_equal(adds, terms)) {
    AddOp add = own;
    AddOp::create(
        builder,
        term ? load(term)
             : builder.clone(*add.getValue().getDefiningOp())->getResult(0),
        add.getBuffer(), repeat, ValueRange());
    add.erase();
  }
}

void DeferRepeats::runOnOperation() {
  llvm::MapVector<std::pair<Value, Block *>, SmallVector<AddOp>> groups;
  getOperation().walk([&](AddOp add) {
    auto key = add.getRow() ? add.getRow().getDefiningOp<tree::KeyOfOp>()
                            : tree::KeyOfOp();
    if (key && key.getType().getLeaf() && isa<scf::IfOp>(add->getParentOp()) &&
        tree::privateRowOf(add))
      groups[{key, add->getBlock()}].push_back(add);
  });
  for (auto &[place, adds] : groups)
    defer(place.first.getDefiningOp<tree::KeyOfOp>(), adds);
}

} // namespace espalier::batch
