// The layout of buffers, scratch space and packed weights.

#include "Workspace.h"
#include "Fusion.h"

#include "espalier/Dialect/Tree/IR/Describe.h"

using namespace mlir;

namespace espalier::cpu {

Machine::Machine(const BatchToCPUOptions &options, Type real)
    : real(real), realBytes(real.getIntOrFloatBitWidth() / 8),
      lanes(std::max<int64_t>(options.vectorBytes / realBytes, 1)),
      // Three quarters of the registers accumulate. The rest hold a row of the
      // panel and a broadcast input.
      tileVectors(options.registers >= 32 ? 3 : 2), fuse(options.fuse) {
  tileRows = std::clamp<int64_t>(options.registers * 3 / 4 / tileVectors, 1, 8);
}

int Machine::vectorAxis(ArrayRef<int64_t> shape) const {
  if (int axis = longAxisOf(shape); fuse && axis >= 0)
    return axis;
  const int64_t *longest = llvm::max_element(shape);
  if (fuse && !shape.empty() && shape.back() < lanes * 2 &&
      *longest >= lanes * 8)
    return static_cast<int>(longest - shape.begin());
  return static_cast<int>(shape.size()) - 1;
}

SmallVector<int64_t> rowMajor(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

int64_t spanOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  int64_t last = 0;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    last += (size - 1) * stride;
  return last + 1;
}

SmallVector<int64_t> Machine::stridesFor(ArrayRef<int64_t> shape) const {
  if (shape.empty())
    return {};
  int axis = vectorAxis(shape);
  SmallVector<int64_t> moved(shape);
  std::rotate(moved.begin() + axis, moved.begin() + axis + 1, moved.end());
  if (fuse && longAxisOf(shape) >= 0)
    moved.back() = padded(moved.back());
  SmallVector<int64_t> strides = rowMajor(moved);
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  return strides;
}

Workspace::Workspace(batch::ProgramOp source, const BatchToCPUOptions &options,
                     Program &program)
    : module(source->getParentOfType<ModuleOp>()),
      schema(tree::describeDeclarations(module)),
      machine(options, source.getReal()), program(program) {
  program.inputGradients.assign(schema.columns.size(), -1);
  program.contributions.assign(schema.parameters.size(), -1);
  for (auto buffer : source.getOps<batch::BufferOp>())
    layOut(buffer);
  for (auto op : source.getOps<batch::ExportOp>())
    record(op);
}

int Workspace::addBuffer(Type row, int64_t rowBytes, int table, bool local) {
  using Domain = BufferDecl::Domain;
  auto key = dyn_cast<tree::KeyType>(row);
  Domain domain = key                        ? Domain::Key
                  : isa<tree::NodeType>(row) ? Domain::Node
                  : isa<tree::EdgeType>(row) ? Domain::Edge
                                             : Domain::Example;
  int column = key ? columnOf(key.getDatum()) : -1;
  if (key && !llvm::is_contained(program.keyColumns, column))
    program.keyColumns.push_back(column);
  program.buffers.push_back({domain, column, rowBytes, table, local});
  return static_cast<int>(program.buffers.size()) - 1;
}

void Workspace::layOut(batch::BufferOp buffer) {
  Type value = buffer.getType().getValue();
  ArrayRef<int64_t> shape = tree::shapeOf(value);
  bool matrix = llvm::any_of(
      buffer->getUsers(), llvm::IsaPred<batch::ProductOp, batch::OuterSumOp>);
  batch::ExportOp exported;
  for (Operation *user : buffer->getUsers())
    if (auto op = dyn_cast<batch::ExportOp>(user))
      exported = op;
  bool contribution =
      exported && exported.getRole() == batch::Role::Contribution;

  BufferLayout &layout = layouts[buffer];
  layout.local = buffer.getLocal();
  layout.strides = matrix || exported || buffer.getStacked()
                       ? rowMajor(shape)
                       : machine.stridesFor(shape);
  if (buffer.getStacked())
    layout.strides.front() = machine.padded(shape.back());
  if (contribution && !shape.empty() && ShapedType::isDynamic(shape.front())) {
    layout.table = static_cast<int>(exported.getNumber());
    layout.rowBytes = layout.strides.front() * machine.realBytes;
  } else if (tree::isReal(value)) {
    // Products write and read whole vectors; elsewhere padding only aligns.
    int64_t width = spanOf(shape, layout.strides);
    bool pad = matrix || buffer.getStacked() ||
               (machine.fuse && width >= machine.lanes);
    layout.rowBytes = (pad ? machine.padded(width) : width) * machine.realBytes;
  } else {
    layout.rowBytes = isa<tree::NodeType>(value) ? 4
                      : value.isInteger(1)       ? 1
                                                 : 8;
  }

  // Contributions from the nodes of different trees go to one buffer.
  int *shared =
      contribution ? &program.contributions[exported.getNumber()] : nullptr;
  layout.number = shared && *shared >= 0
                      ? *shared
                      : addBuffer(buffer.getType().getRow(), layout.rowBytes,
                                  layout.table, layout.local);
  if (shared)
    *shared = layout.number;
}

void Workspace::record(batch::ExportOp op) {
  int buffer = layoutOf(op.getBuffer()).number;
  auto result = [&]() -> ResultDecl & {
    if (op.getNumber() >= program.results.size())
      program.results.resize(op.getNumber() + 1);
    return program.results[op.getNumber()];
  };
  switch (op.getRole()) {
  case batch::Role::Value:
    result().values.push_back(buffer);
    break;
  case batch::Role::Anchor:
    result().anchor = buffer;
    break;
  case batch::Role::Selected:
    result().selected = buffer;
    break;
  case batch::Role::Seed:
    program.seeds.push_back(buffer);
    break;
  case batch::Role::Seeded:
    program.seeded = buffer;
    break;
  case batch::Role::Input:
    program.inputGradients[op.getNumber()] = buffer;
    break;
  case batch::Role::Contribution:
    break;
  case batch::Role::Probe:
    program.probes.resize(
        std::max<size_t>(program.probes.size(), op.getNumber() + 1));
    program.probes[op.getNumber()].buffer = buffer;
    break;
  }
}

int Workspace::rowList(Type row, int64_t vectors) {
  auto [found, isNew] = rowLists.try_emplace({row, vectors});
  if (isNew)
    found->second = addBuffer(row, 4 * vectors, /*table=*/-1, /*local=*/true);
  return found->second;
}

const PackedWeight &Workspace::packedFor(batch::ProductOp product) {
  PackedWeight wanted{parameterOf(product.getParameterAttr()),
                      product.getTransposed(),
                      batch::widthOf(product.getInput()),
                      batch::widthOf(product.getOutput()),
                      static_cast<int64_t>(product.getFirst()),
                      static_cast<int64_t>(product.getCount()),
                      program.packedBytes / machine.realBytes};
  auto identity = [](const PackedWeight &w) {
    return std::tie(w.parameter, w.transposed, w.inputs, w.outputs, w.first,
                    w.count);
  };
  for (const PackedWeight &known : packed)
    if (identity(known) == identity(wanted))
      return known;
  int64_t elements =
      wanted.count * wanted.inputs * machine.padded(wanted.outputs);
  program.packedBytes += static_cast<int64_t>(
      llvm::alignTo(elements * machine.realBytes, abi::alignment));
  return packed.emplace_back(wanted);
}

int64_t Workspace::addStep(StepDecl step) {
  program.steps.push_back(std::move(step));
  return std::ssize(program.steps) - 1;
}

void Workspace::needScratch(int64_t bytes) {
  program.scratchBytes = std::max(program.scratchBytes, bytes);
}

int Workspace::columnOf(FlatSymbolRefAttr datum) const {
  return tree::numberOf<tree::DatumOp>(module, datum.getValue());
}

int Workspace::parameterOf(FlatSymbolRefAttr parameter) const {
  return tree::numberOf<tree::ParameterOp>(module, parameter.getValue());
}

int Workspace::constructorOf(tree::ConstructorOp constructor) const {
  auto type = cast<tree::TypeOp>(constructor->getParentOp());
  int number = tree::numberOf<tree::TypeOp>(module, type.getSymName());
  return schema.trees[number].firstConstructor +
         static_cast<int>(std::distance(type.getBody().front().begin(),
                                        constructor->getIterator()));
}

} // namespace espalier::cpu
