// Runs a program over a batch on all threads.

#ifndef ESPALIER_RUNTIME_EXECUTOR_H
#define ESPALIER_RUNTIME_EXECUTOR_H

#include "espalier/Runtime/AlikeGroups.h"
#include "espalier/Runtime/Context.h"
#include "espalier/Runtime/ThreadPool.h"

#include <algorithm>

namespace espalier {

/// How much a thread takes on at once: enough rows to fill the products'
/// tiles, few enough for their values to stay in the cache. An example is in
/// one chunk. A device has one thread, whose chunks only its memory limits.
struct ChunkLimits {
  int64_t rows = 1500; ///< Nodes and examples, unless the trees are deep.
  /// Deep trees get this many rows for each level, and more if the weights are
  /// large: one for each `weightBytesPerRow`, up to `mostLevelRows`.
  int64_t levelRows = 24, mostLevelRows = 128, weightBytesPerRow = 256 << 10;
  /// A thread's budget, which only a single example may exceed.
  int64_t workspaceBytes = 256 << 20;
  int64_t fewestBytes = 4 << 20; ///< What a model with few weights gets.
  /// More threads than this divide as many chunks' rows and budgets among them,
  /// down to `fewestRows` each, and use no huge pages. Otherwise a small model
  /// would take gigabytes on a large machine.
  int fullThreads = 4;
  int64_t fewestRows = 250;
  /// In place of all those: each thread takes its whole share as one chunk.
  bool single = false;
};

/// Some of a batch's examples, after the forward pass.
struct Chunk {
  Context &context;
  /// By example row: the example's place in the batch.
  std::span<const int32_t> places;
};

class Executor final : private Spreader {
public:
  Executor(Module &module, const ProgramRequest &request,
           const Parameters &parameters, ThreadPool &pool,
           ChunkLimits limits = {});

  /// Shares the batch among the threads. Each runs forward over its chunks in
  /// turn and calls `visit`, which may read results and run backward. The same
  /// batch is always shared in the same way. If one example is most of the
  /// batch, the threads share the rows of its wide ranges instead. Examples
  /// that are alike may get chunks of their own, in which only examples have
  /// rows.
  void run(const Dataset &data, std::span<const int32_t> batch,
           const RunMode &mode, FunctionRef<const Chunk &> visit);

  const BoundProgram &bound() const { return boundProgram; }
  ThreadPool &threads() const { return pool; }
  /// Threads 0 to this, less one, took part in the last run.
  int numActive() const { return active; }
  Context &context(int thread);

private:
  struct alignas(64) Part {
    std::unique_ptr<Context> context;
    std::vector<int32_t> places, examples;
    int64_t rows = 0, weight = 0;
    int64_t levels = 0; ///< Summed over the examples.
  };

  /// Returns how many threads took part.
  int runAlike(const Dataset &data, const RunMode &mode,
               FunctionRef<const Chunk &> visit);
  /// Only the examples at these places.
  void share(const Dataset &data, std::span<const int32_t> batch,
             std::span<const int32_t> places);
  int64_t countChunks(const Part &part) const;
  void prepare() override;
  bool spread(abi::RangeFunction range, int64_t begin, int64_t end,
              int64_t rowCost) override;
  int numThreads() const override { return int(parts.size()); }
  void fork(int count, FunctionRef<int, Context &> task) override {
    active = std::max(active, count);
    pool.run(count, [&](int thread) { task(thread, context(thread)); });
  }

  BoundProgram boundProgram;
  ThreadPool &pool;
  ChunkLimits limits;
  int64_t bytesPerExample = 0, bytesPerNode = 0;
  int64_t weightBytes = 0; ///< What every chunk reads, or derives.
  int active = 0;
  bool byRows = false;
  std::vector<Part> parts;
  /// By place in the batch.
  std::vector<int32_t> sizes, owners;
  std::vector<int64_t> weights; ///< Rows, times the positions of an axis.
  std::vector<int32_t> largestFirst;
  AlikeGroups alike;
  std::vector<AlikeGroups::Group> alikeChunks;
};

} // namespace espalier

#endif
