// Computes what depends on a word alone once for each distinct word.

#include "Slice.h"

#include "espalier/Dialect/Tree/Transforms/Passes.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_SHAREROWS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct ShareRows : impl::ShareRowsBase<ShareRows> {
  void runOnOperation() override;
};
} // namespace

/// The ops that compute from a word and parameters, and from nothing else, in
/// the order that they run.
static llvm::SetVector<Operation *> computedFrom(FieldOp word) {
  llvm::SetVector<Operation *> shared;
  DenseSet<Value> fixed;
  word->getParentOfType<CaseOp>().walk([&](Operation *op) {
    if (op->getNumRegions() || op->getNumResults() != 1 ||
        !isMemoryEffectFree(op))
      return;
    bool usesWord = op == word;
    if (!usesWord)
      for (Value operand : op->getOperands()) {
        if (shared.contains(operand.getDefiningOp()))
          usesWord = true;
        else if (!fixed.contains(operand) &&
                 !matchPattern(operand, m_Constant()))
          return;
      }
    if (usesWord)
      shared.insert(op);
    else
      fixed.insert(op->getResult(0));
  });
  return shared;
}

static void shareByWord(FieldOp word) {
  llvm::SetVector<Operation *> shared = computedFrom(word);
  DenseSet<Operation *> afterProduct;
  SmallVector<Value> outputs;
  for (Operation *op : shared) {
    if (!isWeightProduct(op) &&
        llvm::none_of(op->getOperands(), [&](Value operand) {
          return afterProduct.contains(operand.getDefiningOp());
        }))
      continue;
    afterProduct.insert(op);
    if (llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return !shared.contains(user); }))
      outputs.push_back(op->getResult(0));
  }
  // A column holds no tensor of conditions.
  if (outputs.empty() || llvm::any_of(outputs, [](Value output) {
        return isa<ShapedType>(output.getType()) && !isReal(output.getType());
      }))
    return;

  auto key = KeyType::get(word.getContext(), word.getDatumAttr());
  ValueRange columns =
      Slice(word->getParentOfType<CaseOp>(), outputs,
            [&](Value value) { return value == word.getResult(); })
          .copyToMap(key, {}, "shared",
                     [&](OpBuilder &builder, Value, Value row) -> Value {
                       return KeyValueOp::create(builder, word.getLoc(), row);
                     });
  for (auto [output, column] : llvm::zip_equal(outputs, columns)) {
    ImplicitLocOpBuilder builder(output.getLoc(), output.getDefiningOp());
    Value row = KeyOfOp::create(builder, key, word.getRow());
    output.replaceAllUsesWith(AtOp::create(builder, column, row));
  }
}

void ShareRows::runOnOperation() {
  SmallVector<FieldOp> words;
  getOperation().walk([&](FieldOp field) {
    auto datum = lookup<DatumOp>(field, field.getDatumAttr());
    if (isa<NodeType>(field.getRow().getType()) &&
        (datum.getVocabulary() || datum.getClasses()))
      words.push_back(field);
  });
  llvm::for_each(words, shareByWord);
}

} // namespace espalier::tree
