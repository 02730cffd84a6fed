// Shares a batch among threads, and cuts each share into chunks.

#include "espalier/Runtime/Executor.h"

#include "Rosters.h"
#include "espalier/Runtime/AxisRun.h"
#include "espalier/Runtime/LongSums.h"
#include "espalier/Runtime/Offload/DeviceProgram.h"
#include "espalier/Support/Machine.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace espalier {

/// A thread is worth waking for this many operations. With fewer rows than this
/// it would spend its time reading the weights.
static constexpr int64_t leastCost = 1 << 19, leastRows = 16;
/// Threads share an axis only if each gets this many positions.
static constexpr int64_t leastPositions = 16;

/// The most keys at a place of `abi::Frame::keys`, if their column's type or a
/// table says.
static int64_t mostKeysOf(const Parameters &parameters, const Program &program,
                          int place) {
  const Schema &schema = parameters.schema();
  int64_t beyond = place - std::ssize(schema.columns);
  int column = beyond < 0 ? place : program.repeats[beyond].column;
  const ValueType &type = schema.columns[column].type;
  int64_t count = type.vocabulary < 0
                      ? type.classes
                      : schema.vocabularies[type.vocabulary].size;
  for (int p = 0; p < parameters.size(); ++p)
    if (parameters.isTable(p) &&
        schema.parameters[p].tableVocabulary == type.vocabulary)
      count = parameters.shape(p)[0];
  return count > 0 ? count : INT64_MAX;
}

static int64_t levelsOf(const BoundProgram &bound, const Dataset &data,
                        int32_t example) {
  const Schema &schema = bound.schema;
  const Itinerary &itinerary = bound.program.itinerary;
  int64_t levels = 1;
  for (int slot = 0; slot < schema.numTreeSlots; ++slot) {
    size_t tree = size_t(example) * schema.numTreeSlots + slot;
    if (int32_t root = data.treeBegin[tree]; root < data.treeBegin[tree + 1])
      levels = std::max<int64_t>(levels, data.height[root] + 1);
    if (!itinerary.stops.empty())
      levels =
          std::max(levels, longestRecurrence(schema, itinerary, data, tree));
  }
  return levels;
}

Executor::Executor(Module &module, const ProgramRequest &request,
                   const Parameters &parameters, ThreadPool &pool,
                   ChunkLimits limits)
    : boundProgram(module, request, parameters), pool(pool), limits(limits),
      parts(boundProgram.onDevice() ? 1 : pool.size()) {
  int64_t &budget = this->limits.workspaceBytes;
  budget = std::min(
      std::clamp(budget * limits.fullThreads / pool.size(), budget / 4, budget),
      int64_t(memoryLimit() / 8 / pool.size()));

  weightBytes = boundProgram.program.packedBytes;
  // A few matrices in a table are read as often as packed ones.
  for (int p = 0; p < parameters.size(); ++p)
    if (const Shape &shape = parameters.shape(p);
        parameters.isTable(p) && shape.size() > 2 && shape[0] <= limits.rows)
      weightBytes += int64_t(parameters.values(p).bytes());
  for (const BufferDecl &buffer : boundProgram.program.buffers) {
    int64_t bytes = std::min(strideOf(buffer, parameters), budget);
    int64_t mostRows =
        buffer.domain == Domain::Once ? 1
        : buffer.domain == Domain::Key
            ? mostKeysOf(parameters, boundProgram.program, buffer.keyColumn)
            : INT64_MAX;
    // A few keys are like weights, which each chunk derives anew. Otherwise
    // there are about as many edges as nodes, and no more keys.
    if (mostRows == 1 ||
        (mostRows <= limits.rows && mostRows * bytes <= budget / 16))
      weightBytes += mostRows * bytes;
    else
      (buffer.domain == Domain::Example ? bytesPerExample : bytesPerNode) +=
          bytes;
  }
}

Context &Executor::context(int thread) {
  std::unique_ptr<Context> &context = parts[thread].context;
  if (!context)
    context = std::make_unique<Context>(
        boundProgram, pool.size() > limits.fullThreads ? Memory::Use::Sparse
                                                       : Memory::Use::Whole);
  return *context;
}

/// Scheduling begins at the roots, which lie far apart. Asked for together, a
/// batch's take as long as one.
static void prefetchRoot(const Schema &schema, const Dataset &data,
                         size_t root) {
  __builtin_prefetch(data.height.data() + root);
  __builtin_prefetch(data.constructor.data() + root);
  __builtin_prefetch(data.childBegin.data() + root * schema.numChildSlots);
}

/// The largest example left goes to the thread with the least to do.
void Executor::share(const Dataset &data, std::span<const int32_t> batch,
                     std::span<const int32_t> places) {
  sizes.assign(batch.size(), 0);
  for (int32_t place : places) {
    NodeRange nodes = nodesOf(boundProgram.schema, data, batch[place]);
    prefetchRoot(boundProgram.schema, data, nodes.begin);
    sizes[place] =
        nodes.size() + 1 +
        int32_t(std::min<int64_t>(countItems(boundProgram.schema,
                                             boundProgram.program.needs, data,
                                             batch[place]),
                                  1 << 26));
  }
  weights.assign(batch.size(), 0);
  for (int32_t place : places)
    weights[place] =
        sizes[place] * patternsOf(boundProgram.program, data, batch[place]);
  int64_t total = std::accumulate(weights.begin(), weights.end(), int64_t(0));
  auto heaviest = std::ranges::max_element(weights);
  byRows =
      parts.size() > 1 && total > 2 * leastRows && *heaviest > total * 3 / 4;
  // Threads share an axis evenly, so that pays for less uneven examples too.
  if (*heaviest >=
      sizes[heaviest - weights.begin()] * leastPositions * numThreads())
    byRows = parts.size() > 1 && *heaviest > total / 4 / numThreads();

  active = byRows ? 1 : int(std::min(parts.size(), places.size()));
  std::span<Part> busy(parts.data(), active);
  for (Part &part : busy) {
    part.places.clear();
    part.examples.clear();
    part.rows = part.weight = part.levels = 0;
  }

  largestFirst.assign(places.begin(), places.end());
  if (active > 1)
    std::ranges::sort(largestFirst, {}, [&](int32_t place) {
      return std::pair(-weights[place], place);
    });
  owners.resize(batch.size());
  for (int32_t place : largestFirst) {
    auto lightest = std::ranges::min_element(busy, {}, &Part::weight);
    lightest->weight += weights[place];
    lightest->rows += sizes[place];
    owners[place] = int32_t(lightest - busy.begin());
  }

  for (int32_t place : places) {
    Part &part = parts[owners[place]];
    part.places.push_back(place);
    part.examples.push_back(batch[place]);
    part.levels += levelsOf(boundProgram, data, batch[place]);
  }
}

int64_t Executor::countChunks(const Part &part) const {
  if (limits.single)
    return 1;
  int64_t examples = std::ssize(part.examples);
  if (const offload::DeviceProgram *device = boundProgram.onDevice())
    return int64_t(std::min(device->loadOf(examples, part.rows - examples) + 1,
                            double(examples)));
  double bytes = double(examples) * double(bytesPerExample) +
                 double(part.rows - examples) * double(bytesPerNode);
  int64_t levels = part.levels / examples;
  int64_t levelRows = std::clamp(weightBytes / limits.weightBytesPerRow,
                                 limits.levelRows, limits.mostLevelRows);
  int64_t rows =
      std::max(levels * levelRows,
               std::min(limits.rows, std::max(limits.fewestRows,
                                              limits.rows * limits.fullThreads /
                                                  pool.size())));
  // Each chunk passes over the weights and their gradients, so its own values
  // may as well be as large.
  rows = std::max(rows, weightBytes / (bytesPerNode + 1));
  // Large chunks pay only by reading the weights less often, which a chunk does
  // at each level. Beyond the caches, they cost a pass over their own values.
  int64_t wanted =
      std::max(24 * weightBytes,
               saturatingProduct(
                   levels, std::min(weightBytes, levelRows * bytesPerNode)));
  int64_t room =
      std::min(limits.workspaceBytes, std::max(limits.fewestBytes, wanted));
  int64_t count =
      std::max((part.rows - 1) / rows, int64_t(bytes / double(room)));
  return std::min(count + 1, examples);
}

void Executor::prepare() {
  for (int thread = 1; thread < pool.size(); ++thread)
    context(thread).prepareToAssist(context(0));
}

bool Executor::spread(abi::RangeFunction range, int64_t begin, int64_t end,
                      int64_t rowCost) {
  int64_t rows = end - begin;
  int count = int(
      std::min({rows / leastRows, saturatingProduct(rows, rowCost) / leastCost,
                int64_t(pool.size())}));
  if (count < 2)
    return false;
  active = std::max(active, count);
  pool.run(count, [&](int thread) {
    context(thread).assist(context(0), range, begin + rows * thread / count,
                           begin + rows * (thread + 1) / count);
  });
  return true;
}

int Executor::runAlike(const Dataset &data, const RunMode &mode,
                       FunctionRef<const Chunk &> visit) {
  // A chunk should stay in the second-level cache. But what is the same for all
  // its examples is done once, and that asks for a few vectors of them.
  constexpr int64_t cachedBytes = 256 << 10, fewestVectors = 8;
  constexpr int64_t leastRowsOfThread = 1 << 14;
  int64_t lanes = boundProgram.program.alikeLanes, total = 0;
  auto rowsOf = [&](const AlikeGroups::Group &group) -> int64_t {
    return nodesOf(boundProgram.schema, data, group.examples[0]).size() + 1;
  };
  alikeChunks.clear();
  for (const AlikeGroups::Group &group : alike.groups()) {
    int64_t rows = rowsOf(group), size = std::ssize(group.examples);
    int64_t bytes = lanes * (rows * bytesPerNode + bytesPerExample + 1);
    int64_t most = lanes * std::clamp<int64_t>(
                               mostPlainTerms / rows, 1,
                               std::max(cachedBytes / bytes, fewestVectors));
    total += rows * size;
    for (int64_t begin = 0; begin < size; begin += most) {
      int64_t count = std::min(most, size - begin);
      alikeChunks.push_back({group.examples.subspan(begin, count),
                             group.places.subspan(begin, count)});
    }
  }
  int threads = int(std::min({total / leastRowsOfThread + 1,
                              std::ssize(alikeChunks), std::ssize(parts)}));
  context(0).spreadWith(nullptr);
  pool.run(threads, [&](int thread) {
    Context &own = context(thread);
    int32_t lastShape = -1;
    for (size_t c = thread; c < alikeChunks.size(); c += threads) {
      int32_t shape = data.shapes[alikeChunks[c].examples.front()];
      own.forwardAlike(data, alikeChunks[c].examples,
                       std::exchange(lastShape, shape) == shape, mode);
      visit({own, alikeChunks[c].places});
    }
  });
  return threads;
}

void Executor::run(const Dataset &data, std::span<const int32_t> batch,
                   const RunMode &mode, FunctionRef<const Chunk &> visit) {
  boundProgram.refresh(pool);
  Profile::Timer timer("running the model");
  int64_t lanes = limits.single ? 0 : boundProgram.program.alikeLanes;
  alike.sort(boundProgram.schema, data, batch,
             lanes ? limits.workspaceBytes / lanes / (bytesPerNode + 1) : 0);
  int withAlike = alike.groups().empty() ? 0 : runAlike(data, mode, visit);
  active = withAlike;
  if (alike.rest().empty())
    return;
  share(data, batch, alike.rest());
  context(0).spreadWith(byRows ? this : nullptr);
  pool.run(active, [&](int thread) {
    const Part &part = parts[thread];
    Context &own = context(thread);
    size_t begin = 0, end = 0;
    int64_t rowsLeft = part.rows;
    for (int64_t chunks = countChunks(part); rowsLeft > 0; --chunks) {
      // An example joins the chunk if most of it fits.
      int64_t room = rowsLeft / chunks;
      do {
        room -= sizes[part.places[end]];
        rowsLeft -= sizes[part.places[end]];
        ++end;
      } while (rowsLeft > 0 && sizes[part.places[end]] / 2 < room);
      auto examples = std::span(part.examples).subspan(begin, end - begin);
      if (begin == 0)
        own.forward(data, examples, mode);
      else
        own.forwardMore(data, examples, mode);
      visit({own, std::span(part.places).subspan(begin, end - begin)});
      begin = end;
    }
  });
  active = std::max(active, withAlike);
}

} // namespace espalier
