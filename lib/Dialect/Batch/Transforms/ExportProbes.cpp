// Shows the runtime each labelled node column, with its adjoint.

#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Batch/Transforms/Probes.h"
#include "espalier/Dialect/Tree/IR/Describe.h"

#include "llvm/ADT/StringMap.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_EXPORTPROBES
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {
struct ExportProbes : impl::ExportProbesBase<ExportProbes> {
  void runOnOperation() override;
};
} // namespace

/// In the order of `ProbeDecl::Kind`.
static constexpr StringLiteral kindNames[] = {
    "value", "recursive",  "loss_term",     "adjoint",
    "place", "loss_fault", "gradient_fault"};

static ProbeDecl::Kind kindNamed(Attribute name) {
  return static_cast<ProbeDecl::Kind>(
      llvm::find(kindNames, cast<StringAttr>(name).getValue()) - kindNames);
}

static SmallVector<ExportOp> probesOf(ProgramOp program) {
  return llvm::filter_to_vector(program.getOps<ExportOp>(), [](ExportOp op) {
    return op.getRole() == Role::Probe;
  });
}

void addProbe(Value buffer, ProbeDecl::Kind kind, StringRef name) {
  auto program = buffer.getDefiningOp()->getParentOfType<ProgramOp>();
  OpBuilder builder(buffer.getContext());
  builder.setInsertionPointAfterValue(buffer);
  auto op = ExportOp::create(builder, buffer.getLoc(), Role::Probe,
                             probesOf(program).size(), buffer);
  op->setAttr("kind", builder.getStringAttr(kindNames[static_cast<int>(kind)]));
  op->setAttr("name", builder.getStringAttr(name));
}

std::vector<ProbeDecl> describeProbes(ProgramOp program) {
  SmallVector<ExportOp> exports = probesOf(program);
  std::vector<ProbeDecl> probes(exports.size());
  for (ExportOp op : exports) {
    ProbeDecl &probe = probes[op.getNumber()];
    probe.kind = kindNamed(op->getAttr("kind"));
    probe.name = op->getAttrOfType<StringAttr>("name").str();
    BufferType type = op.getBuffer().getType();
    if (auto node = dyn_cast<tree::NodeType>(type.getRow()))
      probe.tree = tree::numberOf<tree::TypeOp>(
          program->getParentOfType<ModuleOp>(), node.getTree().getValue());
    probe.type.shape = tree::shapeOf(type.getValue()).vec();
    if (!tree::isReal(type.getValue()))
      probe.type.kind = type.getValue().isInteger(1) ? ValueType::Kind::Bool
                                                     : ValueType::Kind::Int;
  }
  return probes;
}

void ExportProbes::runOnOperation() {
  auto program = tree::onlyOp<ProgramOp>(getOperation());
  auto columns = getOperation()->getAttrOfType<ArrayAttr>("tree.probes");
  if (!program || !columns)
    return;
  getOperation()->removeAttr("tree.probes");
  llvm::StringMap<Value> buffers;
  for (auto buffer : program.getOps<BufferOp>())
    buffers[tree::nameOf(buffer, "")] = buffer;
  Block &forward = (*program.getOps<PhaseOp>().begin()).getBody().front();
  auto builder = OpBuilder::atBlockBegin(&forward);

  // A function has a column for each set of further arguments.
  llvm::StringMap<int> uses;
  for (auto column : columns.getAsRange<ArrayAttr>()) {
    std::string label = cast<StringAttr>(column[0]).str();
    std::string name = cast<StringAttr>(column[2]).str();
    Value values = buffers.lookup(label);
    if (!values || isa<tree::NodeType>(bufferTypeOf(values).getValue()))
      continue;
    // Rows that nothing reads may never be written.
    ClearOp::create(builder, values.getLoc(), values);
    if (int use = ++uses[name]; use > 1)
      name += "#" + std::to_string(use);
    addProbe(values, kindNamed(column[1]), name);
    if (Value adjoints = buffers.lookup("d" + label))
      addProbe(adjoints, ProbeDecl::Kind::Adjoint, name);
  }
}

} // namespace espalier::batch
