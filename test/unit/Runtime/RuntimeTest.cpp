// The scheduler, the executor, the threads and the memory.

#include "Bag.h"
#include "espalier/Runtime/Denormals.h"
#include "espalier/Runtime/Executor.h"
#include "espalier/Support/Error.h"

#include <atomic>
#include <gtest/gtest.h>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

namespace espalier {
namespace {

using namespace bag;

const int64_t vocabularySizes[] = {numWords};

void expectSorted(const abi::Frame &frame, const Dataset &data) {
  EXPECT_EQ(frame.levelBegin[0], 0);
  EXPECT_EQ(frame.levelBegin[2 * frame.numLevels], frame.numNodes);
  for (int level = 0; level < 2 * frame.numLevels; ++level)
    for (int row = frame.levelBegin[level]; row < frame.levelBegin[level + 1];
         ++row) {
      EXPECT_EQ(frame.constructor[row] * frame.numLevels + frame.height[row],
                level);
      EXPECT_EQ(frame.constructor[row], data.constructor[frame.source[row]]);
      EXPECT_EQ(frame.height[row], data.height[frame.source[row]]);
    }
}

void expectLinked(const abi::Frame &frame, const Dataset &data) {
  for (int row = 0; row < frame.numNodes; ++row) {
    int place = 0;
    for (int slot = 0; slot < 2; ++slot) {
      const int32_t *edges = frame.edgeBegin + row * 2 + slot;
      const int32_t *wanted = &data.childBegin[frame.source[row] * 2 + slot];
      ASSERT_EQ(edges[1] - edges[0], wanted[1] - wanted[0]);
      for (int k = 0; k < edges[1] - edges[0]; ++k) {
        int child = frame.edgeChild[edges[0] + k];
        EXPECT_EQ(frame.source[child], data.children[wanted[0] + k]);
        EXPECT_EQ(frame.tree[child], frame.tree[row]);
        EXPECT_EQ(frame.parent[child], row);
        EXPECT_EQ(frame.index[child], place++);
        EXPECT_EQ(frame.depth[child], frame.depth[row] + 1);
      }
    }
  }
}

void expectKeys(const abi::Frame &frame, const Dataset &data) {
  const abi::Keys &keys = frame.keys[WordColumn];
  std::set<int64_t> words;
  for (int row = 0; row < frame.levelBegin[frame.numLevels]; ++row) {
    auto word = valueOf<int64_t>(data, WordColumn, frame.source[row]);
    EXPECT_EQ(keys.value[keys.ofNode[row]], word);
    words.insert(word);
  }
  EXPECT_EQ(keys.count, std::ssize(words));
}

TEST(Scheduler, LaysOutRandomBatches) {
  BagModule module;
  Dataset data = randomData(40, 30, 1);
  Scheduler scheduler(module.model, module.only);
  Random random(2, "batches");
  for (int round = 0; round < 50; ++round) {
    std::vector<int32_t> examples(random.below(9));
    for (int32_t &example : examples)
      example = int32_t(random.below(data.numExamples));
    abi::Frame frame = {};
    scheduler.schedule(data, examples, frame);
    expectSorted(frame, data);
    expectLinked(frame, data);
    expectKeys(frame, data);
    for (size_t t = 0; t < examples.size(); ++t) {
      NodeRange nodes = nodesOf(module.model, data, examples[t]);
      ASSERT_EQ(frame.treeBegin[t + 1] - frame.treeBegin[t], nodes.size());
      const int32_t *rows = frame.preorder + frame.treeBegin[t];
      EXPECT_EQ(frame.parent[rows[0]], -1);
      for (int k = 0; k < nodes.size(); ++k)
        EXPECT_EQ(frame.source[rows[k]], nodes.begin + k);
    }
  }
}

/// The words below the second field of groups, each with the rows that have it.
std::map<int64_t, std::vector<int32_t>> wordsInRest(const abi::Frame &frame,
                                                    const Dataset &data) {
  std::map<int64_t, std::vector<int32_t>> words;
  for (int32_t row = 0; row < frame.numNodes; ++row)
    if (int32_t parent = frame.parent[row];
        frame.constructor[row] == Word && parent >= 0 &&
        frame.edgeBegin[parent * 2] + frame.index[row] >=
            frame.edgeBegin[parent * 2 + 1])
      words[valueOf<int64_t>(data, WordColumn, frame.source[row])].push_back(
          row);
  return words;
}

TEST(Scheduler, FindsRepeatsUnlessThreadsWouldAddToThem) {
  BagModule module;
  module.only.repeats = {{WordColumn, Word, {{Group, 1}}}};
  Dataset data = randomData(12, 30, 1);
  Scheduler scheduler(module.model, module.only);
  std::vector<int32_t> examples(data.numExamples);
  std::iota(examples.begin(), examples.end(), 0);
  abi::Frame frame = {};
  scheduler.schedule(data, examples, frame);
  const abi::Keys &repeats = frame.keys[module.model.columns.size()];

  auto words = wordsInRest(frame, data);
  EXPECT_GT(std::erase_if(words, [](auto &w) { return w.second.size() < 2; }),
            0U);
  ASSERT_GT(words.size(), 1U);
  ASSERT_EQ(repeats.count, std::ssize(words));
  std::vector<int32_t> wanted(frame.numNodes, -1);
  for (int32_t key = 0; key < repeats.count; ++key)
    for (int32_t row : words.at(valueOf<int64_t>(
             data, WordColumn, frame.source[repeats.value[key]])))
      wanted[row] = key;
  EXPECT_EQ(std::vector(repeats.ofNode, repeats.ofNode + frame.numNodes),
            wanted);

  frame.spread = [](abi::Frame *, abi::RangeFunction, int64_t, int64_t, int64_t,
                    int64_t) {};
  scheduler.schedule(data, examples, frame);
  EXPECT_EQ(repeats.count, 0);
  EXPECT_EQ(std::count(repeats.ofNode, repeats.ofNode + frame.numNodes, -1),
            frame.numNodes);

  module.only.seeds.clear();
  scheduler.schedule(data, examples, frame);
  EXPECT_EQ(repeats.count, std::ssize(words));

  // These save too few rows to be worth their own products.
  scheduler.schedule(data, std::span(examples).first(3), frame);
  EXPECT_TRUE(std::ranges::any_of(wordsInRest(frame, data), [](auto &word) {
    return word.second.size() > 1;
  }));
  EXPECT_EQ(repeats.count, 0);
}

TEST(Executor, VisitsEachExampleOnceInEvenChunks) {
  BagModule module;
  Dataset data = randomData(300, 20, 3);
  module.only.packedBytes = width * sizeof(double);
  module.only.buffers[XGradient].rowBytes = 64;
  Parameters parameters(module.model, vocabularySizes);
  ThreadPool pool(3);
  Executor executor(module, request, parameters, pool, {.rows = 250});
  std::vector<int32_t> batch(data.numExamples), visits(batch.size());
  std::iota(batch.rbegin(), batch.rend(), 0);

  std::mutex mutex;
  std::map<const Context *, int64_t> loads;
  executor.run(data, batch, {}, [&](const Chunk &chunk) {
    std::scoped_lock lock(mutex);
    const abi::Frame &frame = chunk.context.frame();
    int64_t rows = frame.numNodes + frame.numExamples;
    EXPECT_LE(rows, 250 + 21);
    EXPECT_GE(rows, 180);
    loads[&chunk.context] += rows;
    for (int row = 0; row < frame.numExamples; ++row) {
      EXPECT_EQ(frame.exampleSource[row], batch[chunk.places[row]]);
      ++visits[chunk.places[row]];
    }
    for (int buffer : {Loss, Seed, XGradient})
      EXPECT_EQ(uintptr_t(frame.buffers[buffer]) % abi::alignment, 0U);
  });
  EXPECT_EQ(std::ranges::count(visits, 1), data.numExamples);
  ASSERT_EQ(loads.size(), 3U);
  for (auto [context, load] : loads)
    EXPECT_NEAR(load, (data.numNodes() + data.numExamples) / 3.0, 3);
}

/// The number of examples in each chunk, for 96 trees of about this height.
std::vector<int64_t> chunksOf(int32_t height, ChunkLimits limits,
                              int64_t weightBytes = 1 << 20) {
  BagModule module;
  module.only.packedBytes = weightBytes;
  module.only.buffers[XGradient].rowBytes = 1024;
  Dataset data = randomData(96, 400, 3);
  for (int32_t root : std::span(data.treeBegin).first(96))
    data.height[root] = std::max(data.height[root], height);
  Parameters parameters(module.model, vocabularySizes);
  ThreadPool pool(1);
  Executor executor(module, request, parameters, pool, limits);
  std::vector<int32_t> batch(96);
  std::iota(batch.begin(), batch.end(), 0);
  std::vector<int64_t> sizes;
  executor.run(data, batch, {}, [&](const Chunk &chunk) {
    sizes.push_back(chunk.context.frame().numExamples);
    // The trees have up to 400 nodes, and one joins a chunk if half of it fits.
    EXPECT_LE((chunk.context.frame().numNodes - 200) * 1024,
              limits.workspaceBytes);
  });
  return sizes;
}

TEST(Executor, GivesDeepTreesRowsForEachLevelWithinItsBudget) {
  EXPECT_GE(chunksOf(0, {}).size(), 12U);
  EXPECT_LE(chunksOf(300, {}).size(), 3U);
  EXPECT_GE(chunksOf(300, {.workspaceBytes = 2 << 20}).size(), 9U);
}

TEST(Executor, GivesLargeWeightsAsManyBytesOfValuesWithinItsBudget) {
  EXPECT_LE(chunksOf(0, {}, 8 << 20).size(), 3U);
  EXPECT_GE(chunksOf(0, {.workspaceBytes = 2 << 20}, 8 << 20).size(), 9U);
}

TEST(Context, ManyThreadsShareOneBoundProgram) {
  BagModule module;
  Dataset data = randomData(50, 20, 4);
  Parameters parameters(module.model, vocabularySizes);
  parameters.initialize(0);
  BoundProgram bound(module, request, parameters);
  ThreadPool pool(4);
  bound.refresh(pool);

  std::vector<std::vector<double>> losses(pool.size());
  pool.run(pool.size(), [&](int thread) {
    Context context(bound);
    for (int32_t example = 0; example < data.numExamples; ++example) {
      context.forward(data, {&example, 1});
      losses[thread].push_back(context.number(Loss, 0, ValueType::Kind::Real));
    }
  });
  EXPECT_NE(losses[0][0], 0);
  EXPECT_EQ(std::ranges::count(losses, losses[0]), pool.size());
}

TEST(ThreadPool, RunsEachTaskWhetherSpinningOrAsleep) {
  ThreadPool pool(4);
  std::vector<int> counts(4);
  for (int round = 0; round < 400; ++round) {
    if (round % 100 == 3)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    pool.run(1 + round % 4, [&](int thread) { ++counts[thread]; });
  }
  EXPECT_EQ(counts, (std::vector{400, 300, 200, 100}));
}

TEST(ThreadPool, PassesOnAnErrorAndGoesOn) {
  ThreadPool pool(3);
  auto failing = [](int thread) {
    if (thread == 2)
      throw Error("from a worker");
  };
  EXPECT_THROW(pool.run(3, failing), Error);
  std::atomic<int> count = 0;
  pool.run(3, [&](int) { ++count; });
  EXPECT_EQ(count, 3);
}

TEST(Denormals, AreFlushedOnlyWithinTheScope) {
  volatile float small = 1e-30F, product = 1;
  {
    FlushDenormals flush;
    product = small * 1e-10F;
  }
  EXPECT_EQ(float(product), 0);
  product = small * 1e-10F;
  EXPECT_GT(float(product), 0);
}

TEST(Memory, RefusesWhatCannotBeHeld) {
  EXPECT_THROW(Reals(int64_t(1) << 45, Precision::F32, "a test"), Error);
  EXPECT_THROW(Reals(INT64_MAX / 2, Precision::F64, "a test"), Error);
  EXPECT_THROW(Memory(INT64_MAX, Memory::Use::Sparse, "a test"), Error);
}

/// The mean and the standard deviation.
std::pair<double, double> spreadOf(const Reals &values) {
  double sum = 0, squares = 0, size = double(values.size());
  for (int64_t i = 0; i < values.size(); ++i) {
    sum += values.get(i);
    squares += values.get(i) * values.get(i);
  }
  return {sum / size, std::sqrt(squares / size - sum * sum / size / size)};
}

TEST(Parameters, StartFromTheirDistributions) {
  using Kind = ParameterDecl::Noise::Kind;
  Schema schema;
  schema.parameters = {
      {.name = "n", .shape = {40000}, .initial = {3}, .noise = {{.a = 2}}},
      {.name = "u", .shape = {40000}, .noise = {{Kind::Uniform, 1, 4, {2}}}},
      {.name = "g", .shape = {10, 100, 50}, .noise = {{Kind::Glorot}}},
      {.name = "c", .shape = {2, 2}, .initial = {1, 5}}};
  Parameters parameters(schema, vocabularySizes);
  parameters.initialize(7);
  const std::pair<double, double> wanted[] = {
      {3, 2}, {5, std::sqrt(3)}, {0, std::sqrt(2.0 / 150)}, {3, 2}};
  for (int p = 0; p < parameters.size(); ++p) {
    auto [mean, deviation] = spreadOf(parameters.values(p));
    EXPECT_NEAR(mean, wanted[p].first, 0.02 * wanted[p].second);
    EXPECT_NEAR(deviation, wanted[p].second, 0.02 * wanted[p].second);
  }

  // Only the seed and the name matter, not the other parameters.
  Schema fewer;
  fewer.parameters = {schema.parameters[1]};
  Parameters alone(fewer, vocabularySizes);
  alone.initialize(7);
  EXPECT_EQ(alone.values(0).get(123), parameters.values(1).get(123));
  alone.initialize(8);
  EXPECT_NE(alone.values(0).get(123), parameters.values(1).get(123));
}

} // namespace
} // namespace espalier
