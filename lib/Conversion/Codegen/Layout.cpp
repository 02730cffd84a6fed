// The numbers of a model's declarations, and the program's buffers.

#include "Layout.h"

#include "espalier/Dialect/Batch/Analysis/Positions.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/Describe.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

using namespace mlir;

namespace espalier::codegen {

SmallVector<int64_t> rowMajor(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Type storedType(Type value) {
  if (isa<tree::NodeType>(value) || value.isInteger(1))
    return IntegerType::get(value.getContext(), value.isInteger(1) ? 8 : 32);
  return getElementTypeOrSelf(value);
}

Type loweredType(Type type) {
  return type.isIntOrFloat() ? type : IntegerType::get(type.getContext(), 64);
}

batch::ExportOp exportOf(Value buffer) {
  for (Operation *user : buffer.getUsers())
    if (auto op = dyn_cast<batch::ExportOp>(user))
      return op;
  return {};
}

Layout::Layout(batch::ProgramOp source, Program &program)
    : module(source->getParentOfType<ModuleOp>()),
      schema(tree::describeDeclarations(module)), real(source.getReal()),
      realBytes(real.getIntOrFloatBitWidth() / 8), program(program),
      source(source) {
  source.walk([&](batch::DeriveOp op) {
    derived[parameterOf(op.getParameterAttr())] = op.getBuffer();
  });
  if (!tree::isPer(source))
    return;
  AxisDecl &axis = program.axis.emplace();
  axis.positions = tree::fixedPositionsOf(source);
  source.walk([&](Operation *op) {
    auto field = dyn_cast<tree::FieldOp>(op);
    axis.readsHeld |= field && field.getHeld() && tree::readsPerDatum(op);
    axis.random |= tree::drawsByPosition(op);
  });
}

void Layout::layOut(function_ref<Arrangement(batch::BufferOp)> arrange) {
  program.itinerary = tree::itineraryOf(source);
  program.inputGradients.assign(schema.columns.size(), -1);
  program.contributions.assign(schema.parameters.size(), -1);
  for (auto buffer : source.getOps<batch::BufferOp>())
    declare(buffer, arrange(buffer));
  for (auto op : source.getOps<batch::ExportOp>())
    record(op);
  if (auto sums = source->getAttrOfType<ArrayAttr>(tree::sumsAttrName))
    for (auto [result, own] :
         llvm::zip_equal(program.results, sums.getAsRange<DenseI64ArrayAttr>()))
      llvm::append_range(result.sums, own.asArrayRef());
}

std::pair<BufferDecl::Domain, int> Layout::domainOf(Type row) {
  using Domain = BufferDecl::Domain;
  if (auto item = dyn_cast<tree::ItemType>(row))
    return {Domain::Item, columnOf(item.getDatum())};
  auto key = dyn_cast<tree::KeyType>(row);
  if (!key)
    return {isa<tree::OnceType>(row)   ? Domain::Once
            : isa<tree::NodeType>(row) ? Domain::Node
            : isa<tree::EdgeType>(row) ? Domain::Edge
                                       : Domain::Example,
            -1};
  return {Domain::Key, placeOf(key)};
}

RepeatsDecl Layout::describeRepeats(tree::KeyType key) const {
  auto datum = tree::lookup<tree::DatumOp>(module, key.getDatum());
  RepeatsDecl decl = {columnOf(key.getDatum())};
  for (auto constructor :
       tree::constructorsOf(module, datum.getType().getRow())) {
    int number = constructorOf(constructor);
    if (constructor.getLabelAttr() == key.getLeaf())
      decl.leaf = number;
    if (!tree::lists(key.getParents(), constructor.getLabel()))
      continue;
    for (auto [slot, member] : llvm::enumerate(tree::nodeFieldsOf(constructor)))
      if (!key.getField() || member.getLabelAttr() == key.getField())
        decl.below.push_back({number, static_cast<int>(slot)});
  }
  return decl;
}

/// Repeats are found among all the keys of their column.
int Layout::placeOf(tree::KeyType key) {
  int column = columnOf(key.getDatum());
  if (!llvm::is_contained(program.keyColumns, column))
    program.keyColumns.push_back(column);
  if (!key.getLeaf())
    return column;
  auto [known, isNew] = repeats.try_emplace(
      key, static_cast<int>(schema.columns.size() + repeats.size()));
  if (isNew)
    program.repeats.push_back(describeRepeats(key));
  return known->second;
}

int Layout::addBuffer(Type row, int64_t rowBytes, int table, bool local) {
  auto [domain, column] = domainOf(row);
  program.buffers.push_back({domain, column, rowBytes, table, local});
  return static_cast<int>(program.buffers.size()) - 1;
}

void Layout::declare(batch::BufferOp buffer, const Arrangement &arrangement) {
  Type value = buffer.getType().getValue();
  batch::ExportOp exported = exportOf(buffer);
  bool contribution =
      exported && exported.getRole() == batch::Role::Contribution;

  BufferLayout &layout = layouts[buffer];
  layout.local = arrangement.local;
  layout.strides = arrangement.strides;
  if (contribution && batch::isTable(buffer)) {
    layout.table = static_cast<int>(exported.getNumber());
    layout.rowBytes = layout.strides.front() * realBytes;
  } else if (tree::isReal(value)) {
    layout.rowBytes = arrangement.elements * realBytes;
  } else {
    layout.rowBytes = storedType(value).getIntOrFloatBitWidth() / 8;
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
  program.buffers[layout.number].along = batch::alongOf(buffer);
}

void Layout::record(batch::ExportOp op) {
  int buffer = layoutOf(op.getBuffer()).number;
  auto result = [&]() -> ResultDecl & {
    if (op.getNumber() >= program.results.size())
      program.results.resize(op.getNumber() + 1);
    return program.results[op.getNumber()];
  };
  switch (op.getRole()) {
  case batch::Role::Value:
    result().values.push_back(buffer);
    result().undefined.push_back(-1);
    break;
  case batch::Role::Anchor:
    result().anchor = buffer;
    break;
  case batch::Role::Selected:
    result().selected = buffer;
    break;
  case batch::Role::Undefined:
    // An entry's values are exported first, then its anchor and its selection.
    (result().selected >= 0 ? result().selectionUndefined
     : result().anchor >= 0 ? result().anchorUndefined
                            : result().undefined.back()) = buffer;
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

int Layout::columnOf(FlatSymbolRefAttr datum) const {
  return tree::numberOf<tree::DatumOp>(module, datum.getValue());
}

int Layout::parameterOf(FlatSymbolRefAttr parameter) const {
  return tree::numberOf<tree::ParameterOp>(module, parameter.getValue());
}

int Layout::constructorOf(tree::ConstructorOp constructor) const {
  auto type = cast<tree::TypeOp>(constructor->getParentOp());
  int number = tree::numberOf<tree::TypeOp>(module, type.getSymName());
  return schema.trees[number].firstConstructor +
         static_cast<int>(std::distance(type.getBody().front().begin(),
                                        constructor->getIterator()));
}

} // namespace espalier::codegen
