// Labels the node columns, so that their buffers can be found and exported once
// the program has been differentiated and batched.

#include "espalier/Dialect/Tree/IR/Queries.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_LABELPROBES
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct LabelProbes : impl::LabelProbesBase<LabelProbes> {
  void runOnOperation() override;
};
} // namespace

/// Whether no parameter can change a value.
static bool isFixed(Value value) {
  llvm::SetVector<Value> inputs;
  inputs.insert(value);
  for (size_t next = 0; next < inputs.size(); ++next) {
    if (inputs[next].getDefiningOp<ParamOp>())
      return false;
    inputs.insert_range(inputsOf(inputs[next]));
  }
  return true;
}

/// What a scalar of an example is a weighted sum of.
static SmallVector<Value> summandsOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return {};
  if (auto read = dyn_cast<AtOp>(op)) {
    Value column = finishedColumn(read.getStore());
    if (isa<ExampleType>(read.getRow().getType()))
      return inputsOf(column);
    // Of a node column, only a loop over all the nodes takes every row.
    auto loop =
        dyn_cast<ReduceOp>(read.getRow().getParentBlock()->getParentOp());
    if (loop && loop.getSet() == NodeSet::Nodes &&
        read.getRow() == loop.getMember())
      return {column};
    return {};
  }
  if (auto loop = dyn_cast<ReduceOp>(op))
    if (loop.getCombiner(cast<OpResult>(value).getResultNumber()) ==
        Combiner::Sum)
      return inputsOf(value);
  if (isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, arith::SelectOp,
          scf::IfOp>(op))
    return inputsOf(value);
  if (isa<arith::MulFOp, arith::DivFOp>(op) && isFixed(op->getOperand(1)))
    return {op->getOperand(0)};
  if (isa<arith::MulFOp>(op) && isFixed(op->getOperand(0)))
    return {op->getOperand(1)};
  return {};
}

/// The values that the loss is a weighted sum of, node columns among them.
static llvm::SetVector<Value> partsOfLoss(ProgramOp program) {
  llvm::SetVector<Value> parts;
  for (auto entry : program.getOps<EntryOp>())
    if (entry.getKind() == EntryKind::Loss)
      parts.insert_range(inputsOf(entry.getValues().front()));
  for (size_t next = 0; next < parts.size(); ++next)
    if (isa<FloatType>(parts[next].getType()))
      parts.insert_range(summandsOf(parts[next]));
  return parts;
}

/// The function's name and, if it gives a tuple, the place in that.
static std::string nameOfColumn(Sweep sweep, unsigned column) {
  StringRef function = sweep.label(column);
  unsigned before = 0, all = 0;
  for (unsigned other = 0; other < sweep->getNumResults(); ++other)
    if (sweep.label(other) == function) {
      before += other < column;
      ++all;
    }
  return function.str() + (all > 1 ? "." + std::to_string(before) : "");
}

void LabelProbes::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  Builder builder(program);
  llvm::SetVector<Value> terms = partsOfLoss(program);
  SmallVector<Attribute> probes;
  for (Sweep sweep : sweepsOf(program)) {
    if (!isa<NodeType>(sweep.row()))
      continue;
    std::vector<std::string> labels;
    for (OpResult column : sweep->getResults()) {
      // No name of the language has a '#'.
      labels.push_back("#" + std::to_string(probes.size()));
      StringRef kind = terms.contains(column)          ? "loss_term"
                       : isa<MapOp>(sweep.operation()) ? "value"
                                                       : "recursive";
      probes.push_back(builder.getStrArrayAttr(
          {labels.back(), kind,
           nameOfColumn(sweep, column.getResultNumber())}));
    }
    sweep.setLabels(llvm::to_vector_of<StringRef>(labels));
  }
  getOperation()->setAttr("tree.probes", builder.getArrayAttr(probes));
}

} // namespace espalier::tree
