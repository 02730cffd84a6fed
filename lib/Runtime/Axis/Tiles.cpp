// Runs what lacks the axis once, and the rest for each tile of positions.
//
// All threads read the leader's values of what lacks the axis. Each has its own
// sums of their adjoints, which the leader then takes over.

#include "Exports.h"

#include "espalier/Runtime/Denormals.h"
#include "espalier/Runtime/Offload/RowLists.h"

#include <algorithm>

namespace espalier {

using Along = BufferDecl::Along;

/// What a tile should keep in all: small examples share a tile up to the first
/// of these, and a large one's tiles get shorter to stay within the second.
static constexpr int64_t nearBytes = 256 << 10, farBytes = 6 << 20;
static constexpr int64_t mostGroupRows = 1024, fewestBlocks = 4;
/// Threads that share an axis are awake, so a short range is worth sharing.
static constexpr int64_t leastSharedCost = 1 << 14;

/// Here a block is two of the code's, which takes some loops in pairs.
AxisRun::Tiles::Tiles(AxisRun &axis, bool withBackward)
    : axis(axis), program(axis.bound.program), leader(*axis.worker),
      withBackward(withBackward), lanes(2 * program.axis->lanes) {
  for (const BufferDecl &buffer : program.buffers)
    if (buffer.along == Along::Position && buffer.domain != Domain::Example)
      keptBytes += buffer.rowBytes;
}

int64_t AxisRun::Tiles::blocksOf(int32_t example) const {
  return (axis.positions[example].numPatterns() + lanes - 1) / lanes;
}

/// Neighbours of one length share the work that depends on the weights alone.
void AxisRun::Tiles::planGroup() {
  const abi::Frame &frame = axis.context.current;
  int64_t slots = axis.bound.schema.numTreeSlots;
  auto rowsUpTo = [&](int64_t end) {
    return frame.treeBegin[end * slots] - frame.treeBegin[groupBegin * slots] +
           end - groupBegin;
  };
  numBlocks = blocksOf(groupBegin);
  int64_t most = std::min(numBlocks, program.axis->mostPositions / lanes);
  for (groupEnd = groupBegin + 1;
       groupEnd < frame.numExamples && blocksOf(groupEnd) == numBlocks &&
       rowsUpTo(groupEnd + 1) <= mostGroupRows &&
       rowsUpTo(groupEnd + 1) * keptBytes * most * lanes <= nearBytes;)
    ++groupEnd;

  int64_t rows = rowsUpTo(groupEnd);
  most = std::min(
      most, std::max(farBytes / (rows * lanes * keptBytes + 1), fewestBlocks));
  threads = axis.threadsFor(rows * numBlocks * lanes, numBlocks);
  numTiles = (numBlocks + most * threads - 1) / (most * threads) * threads;
  numTiles = std::min(numTiles, numBlocks);
  // The last tile will need one before it to reach into.
  if (program.axis->positions % lanes)
    numTiles = std::max<int64_t>(numTiles, 2);
}

void AxisRun::Tiles::run() {
  for (; groupEnd < axis.context.current.numExamples; groupBegin = groupEnd) {
    planGroup();
    runGroup();
  }
}

/// Schedules the group, and makes room for its longest tile.
void AxisRun::Tiles::open(Worker &worker) const {
  Context &own = worker.context;
  abi::Frame &frame = own.current;
  const Dataset &data = *axis.data;
  own.times.restart();
  own.scheduler.schedule(data,
                         {axis.context.current.exampleSource + groupBegin,
                          size_t(groupEnd - groupBegin)},
                         frame);
  worker.walk.plan(axis.bound.schema, frame);
  int64_t copies = (numBlocks + numTiles - 1) / numTiles * lanes;
  own.reserveBuffers(RowCounts([&](int b) -> int64_t {
    const BufferDecl &buffer = program.buffers[b];
    int64_t rows = offload::countRows(frame, buffer.domain, buffer.keyColumn);
    return buffer.along == Along::Passing    ? worker.walk.numBerths() * copies
           : buffer.along == Along::Position ? rows * copies
           : buffer.along != Along::Outside || buffer.local ||
                   &worker == &leader
               ? rows
               : 0;
  }));
  own.prepareFrame(data, axis.mode);
  std::span positions = std::span(axis.positions).subspan(groupBegin);
  worker.fields.assignSlots(data, frame, positions);
  if (program.axis->readsHeld)
    worker.heldFields.assignSlots(
        axis.mode.heldData ? *axis.mode.heldData : data, frame, positions);
}

static void call(abi::SweepFunction pass, abi::Frame &frame, abi::Stage stage) {
  FlushDenormals flush;
  frame.stage = stage;
  pass(&frame);
}

void AxisRun::Tiles::runTile(Worker &worker, int64_t tile) const {
  using Time = Exports::Time;
  abi::Frame &frame = worker.context.current;
  auto first = static_cast<int32_t>(numBlocks * tile / numTiles * lanes),
       count = static_cast<int32_t>(numBlocks * (tile + 1) / numTiles * lanes) -
               first;
  worker.stretches.clear();
  worker.position.clear();
  for (int32_t example = groupBegin; example < groupEnd; ++example) {
    const Positions &own = axis.positions[example];
    int32_t last = own.numPatterns() - 1;
    worker.stretches.push_back(
        {example, first, std::min(count, last + 1 - first)});
    for (int32_t c = 0; program.axis->random && c < count; ++c)
      worker.position.push_back(own.positionOf(std::min(first + c, last)));
  }
  frame.numCopies = count;
  frame.position = worker.position.data();
  // Code reads tensors where they lie, so no lane may go past their end.
  if (int64_t length = program.axis->positions) {
    frame.firstPosition = std::min<int64_t>(first, length - count);
    worker.overlap = first - frame.firstPosition;
  }
  frame.tiles = worker.fields.fill(first, count);
  if (program.axis->readsHeld)
    frame.heldTiles = worker.heldFields.fill(first, count);
  worker.context.times.markScheduled();

  call(program.forward, frame, abi::Stage::Tile);
  if (axis.owesResults)
    axis.exports->take(worker, Time::Forward);
  if (withBackward) {
    axis.exports->seed(worker);
    call(program.backward, frame, abi::Stage::Tile);
    axis.exports->take(worker, Time::Backward);
  }
  frame.numCopies = 0;
}

void AxisRun::Tiles::runShare(Worker &worker, int thread) const {
  Context &own = worker.context;
  worker.buffers = own.buffers;
  for (size_t b = 0; b < own.buffers.size(); ++b)
    if (program.buffers[b].along == Along::Outside)
      worker.buffers[b] = leader.context.buffers[b];
  own.current.buffers = worker.buffers.data();
  int64_t begin = numTiles * thread / threads,
          end = numTiles * (thread + 1) / threads;
  own.times.restart();
  Memory residues;
  if (withBackward) {
    residues = own.prepareSums(end - begin);
    call(program.backward, own.current, abi::Stage::BeforeTiles);
  }
  for (int64_t tile = begin; tile < end; ++tile)
    runTile(worker, tile);
  own.current.buffers = own.buffers.data();
}

template <typename Real>
static void addReals(void *to, const void *from, int64_t bytes) {
  for (int64_t i = 0; i < bytes / int64_t(sizeof(Real)); ++i)
    static_cast<Real *>(to)[i] += static_cast<const Real *>(from)[i];
}

void AxisRun::Tiles::addSumsOf(Worker &helper) const {
  Context &own = leader.context;
  for (int b = 0; b < std::ssize(program.buffers); ++b) {
    Along along = program.buffers[b].along;
    if (along != Along::Sum && along != Along::Any)
      continue;
    int64_t bytes = own.rowsOf(b) * own.strides[b];
    std::byte *to = own.address(b, 0), *from = helper.context.address(b, 0);
    if (along == Along::Any)
      std::transform(to, to + bytes, from, to, std::bit_or());
    else if (axis.bound.schema.precision == Precision::F32)
      addReals<float>(to, from, bytes);
    else
      addReals<double>(to, from, bytes);
  }
}

void AxisRun::Tiles::runGroup() {
  Context &own = leader.context;
  own.spreadWith(nullptr);
  std::vector<Worker *> workers(threads);
  axis.fork(threads, [&](int thread, Worker &worker) {
    open(*(workers[thread] = &worker));
  });
  // The leader's frame must not call back into this object once it is gone.
  auto runShared = [&](abi::SweepFunction pass, abi::Stage stage) {
    own.spreadWith(threads > 1 ? this : nullptr);
    call(pass, own.current, stage);
    own.spreadWith(nullptr);
  };
  runShared(program.forward, abi::Stage::BeforeTiles);
  axis.fork(threads,
            [&](int thread, Worker &worker) { runShare(worker, thread); });
  if (!withBackward)
    return;

  for (Worker *helper : std::span(workers).subspan(1))
    addSumsOf(*helper);
  Memory residues = own.prepareSums(1);
  prepare();
  runShared(program.backward, abi::Stage::AfterTiles);
  for (Stretch &stretch : leader.stretches)
    stretch.count = 1;
  axis.exports->take(leader, Exports::Time::AfterTiles);
}

void AxisRun::Tiles::prepare() {
  if (leader.context.current.longGradients)
    axis.fork(threads, [](int, Worker &worker) {
      worker.context.ownGradients.keepResidues();
    });
}

bool AxisRun::Tiles::spread(abi::RangeFunction range, int64_t begin,
                            int64_t end, int64_t rowCost) {
  int64_t rows = end - begin;
  int count = static_cast<int>(
      std::min({rows, saturatingProduct(rows, rowCost) / leastSharedCost,
                int64_t{threads}}));
  if (count < 2)
    return false;
  axis.fork(count, [&](int thread, Worker &worker) {
    worker.context.assist(leader.context, range, begin + rows * thread / count,
                          begin + rows * (thread + 1) / count);
  });
  return true;
}

} // namespace espalier
