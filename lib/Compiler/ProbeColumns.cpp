// Follows the node columns through differentiation, and exports them.

#include "Probes.h"

#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Dialect/Tree/IR/Describe.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace espalier::tree;

namespace espalier {

/// No name of the language has a '#'.
static std::string labelOf(size_t column) {
  return "#" + std::to_string(column);
}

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

/// It holds the node columns in which the loss is linear.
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

static ValueType typeOf(Type value) {
  using Kind = ValueType::Kind;
  if (isReal(value))
    return {Kind::Real, shapeOf(value).vec()};
  return {value.isInteger(1) ? Kind::Bool : Kind::Int};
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

ColumnProbes::ColumnProbes(ModuleOp module) {
  using Kind = ProbeDecl::Kind;
  auto program = onlyOp<ProgramOp>(module);
  llvm::SetVector<Value> terms = partsOfLoss(program);
  for (Sweep sweep : sweepsOf(program)) {
    auto node = dyn_cast<NodeType>(sweep.row());
    if (!node)
      continue;
    std::vector<std::string> labels;
    for (OpResult column : sweep->getResults()) {
      labels.push_back(labelOf(columns.size()));
      columns.push_back({terms.contains(column)          ? Kind::LossTerm
                         : isa<MapOp>(sweep.operation()) ? Kind::Value
                                                         : Kind::Recursive,
                         nameOfColumn(sweep, column.getResultNumber()),
                         numberOf<TypeOp>(module, node.getTree().getValue()),
                         typeOf(valueTypeOf(column.getType()))});
    }
    sweep.setLabels(llvm::to_vector_of<StringRef>(labels));
  }
}

void ColumnProbes::exportFrom(ModuleOp module, Program &program) const {
  auto code = onlyOp<batch::ProgramOp>(module);
  llvm::StringMap<Value> buffers;
  for (auto buffer : code.getOps<batch::BufferOp>())
    buffers[tree::nameOf(buffer, "")] = buffer;
  Block &forward = (*code.getOps<batch::PhaseOp>().begin()).getBody().front();
  auto builder = OpBuilder::atBlockBegin(&forward);

  // A function has a column for each set of further arguments.
  llvm::StringMap<int> uses;
  for (auto [number, column] : llvm::enumerate(columns)) {
    Value values = buffers.lookup(labelOf(number));
    if (!values || isa<NodeType>(batch::bufferTypeOf(values).getValue()))
      continue;
    // Rows that nothing reads may never be written.
    batch::ClearOp::create(builder, values.getLoc(), values);
    ProbeDecl probe = column;
    if (int use = ++uses[column.name]; use > 1)
      probe.name += "#" + std::to_string(use);
    addProbe(values, probe, program);
    probe.kind = ProbeDecl::Kind::Adjoint;
    if (Value adjoints = buffers.lookup("d" + labelOf(number)))
      addProbe(adjoints, probe, program);
  }
}

void addProbe(Value buffer, ProbeDecl probe, Program &program) {
  OpBuilder builder(buffer.getContext());
  builder.setInsertionPointAfterValue(buffer);
  batch::ExportOp::create(builder, buffer.getLoc(), batch::Role::Probe,
                          program.probes.size(), buffer);
  program.probes.push_back(std::move(probe));
}

} // namespace espalier
