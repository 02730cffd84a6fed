// Fills a frame, calls generated code, and reads and seeds its buffers.

#include "espalier/Runtime/Context.h"

#include "espalier/Runtime/AxisRun.h"
#include "espalier/Runtime/Denormals.h"
#include "espalier/Runtime/LongSums.h"
#include "espalier/Runtime/Offload/MirroredRun.h"
#include "espalier/Runtime/ThreadPool.h"
#include "espalier/Support/Machine.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstring>
#include <functional>

namespace espalier {
namespace {

/// Less than this is packed sooner than other threads can be woken.
constexpr int64_t packedBytesPerThread = 64 << 10;

/// Many buffers are touched only at their start. In a workspace up to this
/// size, the faults and TLB misses saved by huge pages are worth that waste.
constexpr int64_t hugeWorkspaceBytes = 96 << 20;

/// An odd number of cache lines, so that the buffers begin in different sets.
int64_t staggeredSize(int64_t bytes) {
  constexpr int64_t tooLarge = int64_t(1) << 48;
  return ((std::min(bytes, tooLarge) / abi::alignment + 2) | 1) *
         abi::alignment;
}

void viewColumns(const Dataset &data, std::vector<abi::Field> &fields) {
  fields.resize(data.columns.size());
  for (size_t c = 0; c < fields.size(); ++c)
    fields[c] = {data.columns[c].entry.data(), data.columns[c].pool.data()};
}

template <typename T>
T load(const std::byte *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

} // namespace

int64_t strideOf(const BufferDecl &buffer, const Parameters &parameters) {
  return saturatingProduct(
      buffer.rowBytes,
      buffer.table < 0 ? 1 : parameters.shape(buffer.table)[0]);
}

BoundProgram::BoundProgram(Module &module, const ProgramRequest &request,
                           const Parameters &parameters)
    : schema(module.schema()), request(request),
      program(module.program(request)), parameters(parameters),
      packed(program.packedBytes, Memory::Use::Whole, "the packed weights"),
      zeros(program.zeroBytes, Memory::Use::Sparse, "a row of zeros") {
  if (program.device)
    device = std::make_unique<offload::DeviceProgram>(program, parameters,
                                                      module.deviceNumber);
}

BoundProgram::~BoundProgram() = default;

/// A module that cannot compile may serve a request with a program that
/// computes every gradient. Room that is never touched takes no host memory.
std::vector<int> BoundProgram::writtenGradients() const {
  std::vector<int> written;
  for (int p = 0; p < parameters.size(); ++p)
    if (std::ranges::count(request.parameters, p) ||
        (request.differentiate >= 0 && !schema.parameters[p].frozen))
      written.push_back(p);
  return written;
}

void BoundProgram::refresh(ThreadPool &pool) {
  if (device) {
    Profile::Timer timer("copying the weights");
    device->weights.refresh();
  }
  if (!program.pack || packedVersion == parameters.version())
    return;
  Profile::Timer timer("packing the weights");
  int numParts = int(std::clamp<int64_t>(
      program.packedBytes / packedBytesPerThread, 1, pool.size()));
  pool.run(numParts, [&](int part) {
    abi::Frame frame = {};
    frame.parameters = parameters.abi();
    frame.packed = packed.data();
    FlushDenormals flush;
    program.pack(&frame, part, numParts);
  });
  packedVersion = parameters.version();
}

Context::Context(const BoundProgram &bound, Memory::Use use)
    : Context(bound, use, /*takesTiles=*/false) {}

Context::Context(const BoundProgram &bound, Memory::Use use, bool takesTiles)
    : bound(bound), use(use), scheduler(bound.schema, bound.program),
      gatherer(bound.schema, bound.program),
      ownGradients(bound.parameters, bound.writtenGradients(), use),
      times(bound.program),
      scratch(bound.program.scratchBytes, use, "scratch space"),
      buffers(bound.program.buffers.size()), capacities(buffers.size()) {
  for (const BufferDecl &buffer : bound.program.buffers)
    strides.push_back(strideOf(buffer, bound.parameters));
  for (const FieldCopyDecl &field : bound.program.fieldCopies)
    copies.emplace_back(field, bound.schema.precision, use);
  current.parameters = bound.parameters.abi();
  current.gradients = ownGradients.abi();
  current.packed = bound.packed.data();
  current.buffers = buffers.data();
  current.scratch = scratch.data();
  current.zeros = bound.zeros.data();
  current.owner = this;
  if (times.isOn())
    current.mark = [](abi::Frame *frame, int64_t step, int64_t multiplyAdds) {
      static_cast<Context *>(frame->owner)->times.mark(step, multiplyAdds);
    };
  if (bound.program.axis && !takesTiles)
    axis = std::make_shared<AxisRun>(*this);
  else if (bound.device)
    device = std::make_unique<offload::MirroredRun>(bound);
}

Context::~Context() = default;

Gradients &Context::gradients() {
  if (axis)
    return axis->gradients();
  if (device)
    device->moveGradientsInto(ownGradients);
  return ownGradients;
}

void Context::spreadWith(Spreader *helpers) {
  spreader = helpers;
  current.spread = helpers ? spread : nullptr;
}

void Context::spread(abi::Frame *frame, abi::RangeFunction range, int64_t begin,
                     int64_t end, int64_t rowCost, int64_t needsTrees) {
  auto &self = *static_cast<Context *>(frame->owner);
  if ((needsTrees && self.scheduler.sharesSubtrees()) ||
      !self.spreader->spread(range, begin, end, rowCost))
    range(frame, begin, end);
  else
    self.times.restart();
}

void Context::assist(const Context &leader, abi::RangeFunction range,
                     int64_t begin, int64_t end) {
  abi::Frame frame = leader.current;
  if (this != &leader) {
    borrowed = leader.buffers;
    for (size_t b = 0; b < buffers.size(); ++b)
      if (bound.program.buffers[b].local)
        borrowed[b] = buffers[b];
    frame.buffers = borrowed.data();
    frame.gradients = current.gradients;
    frame.scratch = current.scratch;
    frame.owner = this;
  }
  FlushDenormals flush;
  times.restart();
  range(&frame, begin, end);
}

void Context::prepareToAssist(const Context &leader) {
  reserveBuffers([&](int b) {
    return bound.program.buffers[b].local ? leader.rowsOf(b) : 0;
  });
  if (leader.current.longGradients)
    ownGradients.keepResidues();
}

int64_t Context::rowsOf(int buffer) const {
  if (axis)
    return axis->rowsOf(buffer);
  const BufferDecl &decl = bound.program.buffers[buffer];
  int64_t count = offload::countRows(current, decl.domain, decl.keyColumn);
  if (!current.numCopies || decl.domain == Domain::Key ||
      decl.domain == Domain::Once)
    return count;
  return current.numCopies * (decl.domain == Domain::Example ? 1 : count);
}

/// Buffers keep their places until one outgrows its own, so that a step finds
/// the last step's lines in the cache.
template <typename Rows>
void Context::reserveBuffers(const Rows &rowsNeeded) {
  int count = int(buffers.size());
  bool fits = workspace.data() != nullptr;
  for (int b = 0; b < count && fits; ++b)
    fits = rowsNeeded(b) <= capacities[b];
  if (fits)
    return;

  auto bytesOfBuffer = [&](int b) {
    return staggeredSize(saturatingProduct(capacities[b], strides[b]));
  };
  int64_t total = 0, touched = 0;
  for (int b = 0; b < count; ++b) {
    capacities[b] =
        std::max({capacities[b], rowsNeeded(b) * 5 / 4, int64_t(1)});
    total += bytesOfBuffer(b);
    if (!bound.program.buffers[b].local)
      touched += staggeredSize(saturatingProduct(rowsNeeded(b), strides[b]));
  }
  workspace = {};
  // A constructor's rows stay untouched in the buffers that it does not use, so
  // only half counts: an example that fits must not be refused.
  claimMemory(touched / 2);
  workspace =
      Memory(total, total <= hugeWorkspaceBytes ? use : Memory::Use::Sparse,
             "the values of " + std::to_string(current.numNodes) + " nodes");
  workspaceBytes = total;
  int64_t offset = 0;
  for (int b = 0; b < count; offset += bytesOfBuffer(b++)) {
    buffers[b] = workspace.data() + offset;
    if (use == Memory::Use::Whole && !bound.program.buffers[b].local)
      workspace.expectRunsIn(offset, bytesOfBuffer(b));
  }
}

template void Context::reserveBuffers(const std::function<int64_t(int)> &);

void Context::forward(const Dataset &data, std::span<const int32_t> examples,
                      const RunMode &mode) {
  for (FieldCopy &copy : copies)
    copy.forget();
  forwardMore(data, examples, mode);
}

void Context::forwardMore(const Dataset &data,
                          std::span<const int32_t> examples,
                          const RunMode &mode) {
  times.restart();
  scheduler.schedule(data, examples, current);
  runForward(data, mode);
}

void Context::forwardAlike(const Dataset &data,
                           std::span<const int32_t> examples, bool likeLast,
                           const RunMode &mode) {
  assert(bound.program.alikeLanes && !spreader);
  times.restart();
  scheduler.scheduleAlike(data, examples, likeLast, current);
  runForward(data, mode);
}

void Context::runForward(const Dataset &data, const RunMode &mode) {
  assert((!bound.program.pack ||
          bound.packedVersion == bound.parameters.version()) &&
         "the parameters have changed since the last refresh");
  if (axis)
    return axis->forward(data, mode);
  if (device) {
    device->forward(current, data, mode, buffers);
    return;
  }
  reserveBuffers([&](int b) { return rowsOf(b); });
  prepareFrame(data, mode);
  FlushDenormals flush;
  bound.program.forward(&current);
}

void Context::prepareFrame(const Dataset &data, const RunMode &mode) {
  current.longGradients = false;
  current.toResidues = current.toChildResidues = current.toParentResidues = 0;
  if (spreader)
    spreader->prepare();
  viewColumns(data, fields);
  viewColumns(mode.heldData ? *mode.heldData : data, heldFields);
  copiedFields.clear();
  for (FieldCopy &copy : copies)
    copiedFields.push_back(
        copy.fetch(data, {current.source, size_t(current.numNodes)}));
  if (current.numCopies)
    gatherer.gather(data, current);
  current.fieldCopies = copiedFields.data();
  current.fields = fields.data();
  current.heldFields = heldFields.data();
  current.heldParameters =
      mode.heldParameters ? mode.heldParameters->abi() : current.parameters;
  current.training = mode.training;
  current.dropoutKey = mode.dropoutKey;
  times.markScheduled();
}

void Context::listSet(const EntryDecl &entry, int32_t anchor) {
  int64_t slots = bound.schema.numChildSlots;
  auto listEdges = [&](int64_t firstSlot, int64_t numSlots) {
    rows.assign(current.edgeChild + current.edgeBegin[firstSlot],
                current.edgeChild + current.edgeBegin[firstSlot + numSlots]);
  };
  switch (entry.over) {
  case EntryDecl::Over::Example:
    break;
  case EntryDecl::Over::Nodes: {
    const int32_t *range = current.treeBegin + current.tree[anchor];
    rows.assign(current.preorder + range[0], current.preorder + range[1]);
    break;
  }
  case EntryDecl::Over::Children:
    listEdges(anchor * slots, slots);
    break;
  case EntryDecl::Over::Siblings:
    assert(current.parent && "siblings need unique parents");
    if (current.parent[anchor] < 0)
      rows.assign(1, anchor);
    else
      listEdges(current.parent[anchor] * slots, slots);
    break;
  case EntryDecl::Over::Field:
    for (const FieldDecl &field :
         bound.schema.constructors[current.constructor[anchor]].fields)
      if (field.name == entry.overField)
        listEdges(anchor * slots + field.slot, 1);
    break;
  }
}

std::span<const int32_t> Context::resultRows(int result, int32_t example) {
  const ResultDecl &decl = bound.program.results[result];
  const EntryDecl &entry = bound.schema.entries[decl.entry];
  if (entry.perPosition && entry.kind != EntryDecl::Kind::Loss)
    return axis->resultRows(result, example);
  rows.clear();
  if (entry.over == EntryDecl::Over::Example) {
    rows.push_back(example);
    return rows;
  }
  if (auto anchor = load<int32_t>(address(decl.anchor, example)); anchor >= 0)
    listSet(entry, anchor);
  if (decl.selected >= 0)
    std::erase_if(rows, [&](int32_t row) {
      return !flag(decl.selected, row) && !flag(decl.selectionUndefined, row);
    });
  return rows;
}

int64_t Context::integer(int buffer, int64_t row, ValueType::Kind kind) const {
  if (kind == ValueType::Kind::Bool)
    return load<uint8_t>(address(buffer, row)) != 0;
  return load<int64_t>(address(buffer, row));
}

double Context::number(int buffer, int64_t row, ValueType::Kind kind,
                       int64_t i) const {
  if (kind == ValueType::Kind::Real)
    return loadReal(address(buffer, row), bound.schema.precision, i);
  return double(integer(buffer, row, kind));
}

void Context::clearSeeds() {
  auto clear = [&](int buffer) {
    if (buffer >= 0)
      std::memset(buffers[buffer], 0, rowsOf(buffer) * strides[buffer]);
  };
  for (int buffer : bound.program.seeds)
    clear(buffer);
  clear(bound.program.seeded);
}

void Context::addSeed(int value, int32_t row, std::span<const double> adjoint) {
  const Program &program = bound.program;
  if (program.seeds[value] < 0)
    return;
  Precision precision = bound.schema.precision;
  std::byte *seed = address(program.seeds[value], row);
  for (int64_t i = 0; i < std::ssize(adjoint); ++i)
    storeReal(seed, precision, i, loadReal(seed, precision, i) + adjoint[i]);
  if (program.seeded >= 0)
    *address(program.seeded, row) = std::byte{1};
}

void Context::backward() {
  if (axis)
    return axis->backward();
  if (device) {
    device->backward(buffers);
    return;
  }
  Memory residues = prepareSums(1);
  times.restart();
  FlushDenormals flush;
  bound.program.backward(&current);
}

Memory Context::prepareSums(int64_t rounds) {
  int64_t pairs = pairsInLargeFamilies(bound.schema, current);
  int64_t terms = (termsOfRows(bound.schema, current) + pairs) * rounds;
  int64_t ofGradients = terms;
  if (current.numCopies) {
    // Only in a gradient can each lane add by itself.
    int64_t ofEach = terms - current.numExamples + 1;
    ofGradients = ofEach * current.numExamples;
    terms = ofEach * current.numCopies / bound.program.alikeLanes;
  }
  current.longGradients = ownGradients.expect(ofGradients);
  current.longOuterSums = ownGradients.expectOuterSums(
      ofGradients, std::ssize(bound.schema.constructors) * rounds);
  if (spreader)
    spreader->prepare();
  // Fresh memory is zero, and only the residues that are used take up any.
  Memory residues;
  current.toResidues = 0;
  if (isLongSum(bound.schema.precision, terms)) {
    residues = Memory(workspaceBytes, Memory::Use::Sparse,
                      "the sums over a batch's nodes");
    current.toResidues =
        distanceInFloats(std::bit_cast<uint64_t>(workspace.data()),
                         std::bit_cast<uint64_t>(residues.data()));
  }
  current.toChildResidues = scheduler.sharesSubtrees() ? current.toResidues : 0;
  current.toParentResidues = pairs ? current.toResidues : 0;
  return residues;
}

} // namespace espalier
