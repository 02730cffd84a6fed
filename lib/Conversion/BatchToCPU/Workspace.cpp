// The layout of buffers, scratch space and packed weights.

#include "Workspace.h"
#include "Codegen/Families.h"
#include "Fusion.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Analysis/Positions.h"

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

int64_t spanOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  int64_t last = 0;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    last += (size - 1) * stride;
  return last + 1;
}

int64_t Machine::pitchOf(ArrayRef<int64_t> shape) const {
  int64_t length = shape[vectorAxis(shape)];
  return fuse && longAxisOf(shape) >= 0 ? padded(length) : length;
}

SmallVector<int64_t> stridesAlong(ArrayRef<int64_t> shape, int axis,
                                  int64_t pitch) {
  SmallVector<int64_t> moved(shape);
  std::rotate(moved.begin() + axis, moved.begin() + axis + 1, moved.end());
  moved.back() = pitch;
  SmallVector<int64_t> strides = rowMajor(moved);
  std::rotate(strides.begin() + axis, strides.end() - 1, strides.end());
  return strides;
}

SmallVector<int64_t> Machine::stridesFor(ArrayRef<int64_t> shape) const {
  if (shape.empty())
    return {};
  return stridesAlong(shape, vectorAxis(shape), pitchOf(shape));
}

Workspace::Workspace(batch::ProgramOp source, const BatchToCPUOptions &options,
                     Program &program)
    : Layout(source, program), machine(options, real) {
  layOut([&](batch::BufferOp buffer) { return arrange(buffer); });
  // With next to no elements to work on side by side, two vectors hide each
  // other's latency.
  bool scalar = llvm::all_of(
      source.getOps<batch::BufferOp>(), [](batch::BufferOp buffer) {
        return batch::elementsOf(buffer.getType().getValue()) <= 2;
      });
  if (batch::takesAlikeExamples(source))
    program.alikeLanes = machine.lanes * (scalar ? 2 : 1);
}

Arrangement Workspace::arrange(batch::BufferOp buffer) const {
  ArrayRef<int64_t> shape = tree::shapeOf(buffer.getType().getValue());
  if (batch::hasCopies(buffer))
    return {rowMajor(shape), llvm::product_of(shape)};
  bool matrix =
      buffer.getStacked() ||
      llvm::any_of(
          buffer->getUsers(),
          llvm::IsaPred<batch::DeriveOp, batch::ProductOp, batch::OuterSumOp,
                        batch::AttendOp, batch::AttendAdjointOp>);
  SmallVector<int64_t> strides =
      matrix || exportOf(buffer) ? rowMajor(shape) : machine.stridesFor(shape);
  if (buffer.getStacked())
    strides.front() = machine.padded(shape.back());
  if (batch::isTable(buffer))
    return {strides};
  // Products write and read whole vectors; elsewhere padding only aligns.
  int64_t width = spanOf(shape, strides);
  bool pad = matrix || (machine.fuse && width >= machine.lanes);
  return {strides, pad ? machine.padded(width) : width, buffer.getLocal()};
}

int Workspace::rowList(Type row, int64_t vectors) {
  auto [found, isNew] = rowLists.try_emplace({row, vectors});
  if (isNew)
    found->second = addBuffer(row, 4 * vectors, /*table=*/-1, /*local=*/true);
  return found->second;
}

int Workspace::flagsOf(Value buffer) {
  auto [found, isNew] = flags.try_emplace(buffer);
  if (isNew)
    found->second = addBuffer(batch::bufferTypeOf(buffer).getRow(), 1,
                              /*table=*/-1, /*local=*/false);
  return found->second;
}

int Workspace::gatheredBy(Operation *op, int column) {
  std::vector<GatherDecl> &gathers = program.gathers;
  auto known = std::ranges::find(gathers, column, &GatherDecl::column);
  GatherDecl &gather = known == gathers.end()
                           ? gathers.emplace_back(GatherDecl{column})
                           : *known;
  int &buffer = isa<tree::HasOp>(op) ? gather.present : gather.values;
  Type type = op->getResult(0).getType();
  if (buffer < 0)
    buffer = addBuffer(op->getOperand(0).getType(),
                       batch::elementsOf(type) *
                           storedType(type).getIntOrFloatBitWidth() / 8,
                       /*table=*/-1, /*local=*/false);
  return buffer;
}

std::pair<int, FieldCopyDecl> Workspace::copyOf(tree::FieldOp field) {
  ArrayRef<int64_t> shape = tree::shapeOf(field.getType());
  int axis = machine.vectorAxis(shape);
  FieldCopyDecl copy = {columnOf(field.getDatumAttr()),
                        llvm::product_of(shape.take_front(axis)), shape[axis],
                        llvm::product_of(shape.drop_front(axis + 1)),
                        machine.pitchOf(shape)};
  std::vector<FieldCopyDecl> &copies = program.fieldCopies;
  auto number = static_cast<int>(
      std::ranges::find(copies, copy.column, &FieldCopyDecl::column) -
      copies.begin());
  if (number == std::ssize(copies))
    copies.push_back(copy);
  return {number, copy};
}

const PackedWeight &Workspace::packedFor(batch::ProductOp product) {
  PackedWeight wanted{parameterOf(product.getParameterAttr()),
                      product.getTransposed(),
                      batch::widthOf(product.getInput()),
                      batch::widthOf(product.getOutput()),
                      batch::matricesOf(product),
                      static_cast<int64_t>(product.getCount()),
                      program.packedBytes / machine.realBytes};
  Value source = bufferOf(wanted.parameter);
  // A key has one matrix, which begins its row.
  if (wanted.count < 0)
    wanted.source.stride = layoutOf(source).rowBytes / machine.realBytes;
  auto identity = [](const PackedWeight &w) {
    return std::tie(w.parameter, w.transposed, w.inputs, w.outputs, w.source,
                    w.count);
  };
  for (const PackedWeight &known : packed)
    if (identity(known) == identity(wanted))
      return known;
  int64_t members =
      std::max<int64_t>(Family(*this, wanted.parameter).size(), 1);
  int64_t elements = members * std::max<int64_t>(wanted.count, 1) *
                     wanted.inputs * machine.padded(wanted.outputs);
  auto bytes = static_cast<int64_t>(
      llvm::alignTo(elements * machine.realBytes, abi::alignment));
  if (source)
    wanted.buffer = addBuffer(batch::bufferTypeOf(source).getRow(), bytes,
                              /*table=*/-1, /*local=*/false);
  else
    program.packedBytes += bytes;
  return packed.emplace_back(wanted);
}

int64_t Workspace::addStep(StepDecl step) {
  program.steps.push_back(std::move(step));
  return std::ssize(program.steps) - 1;
}

void Workspace::needScratch(int64_t bytes) {
  program.scratchBytes = std::max(program.scratchBytes, bytes);
}

void Workspace::needZeros(int64_t bytes) {
  program.zeroBytes = std::max(program.zeroBytes, bytes);
}

} // namespace espalier::cpu
