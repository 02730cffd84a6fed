// What one thread keeps for the tiles that it runs.

#ifndef ESPALIER_LIB_RUNTIME_AXIS_WORKER_H
#define ESPALIER_LIB_RUNTIME_AXIS_WORKER_H

#include "TileFields.h"
#include "Walk.h"

#include "espalier/Runtime/AxisRun.h"

#include <functional>

namespace espalier {

/// How many rows each buffer needs.
using RowCounts = std::function<int64_t(int)>;

class AxisRun::Worker {
public:
  Worker(const BoundProgram &bound, Memory::Use use)
      : context(bound, use, /*takesTiles=*/true), fields(bound),
        heldFields(bound) {}

  Context context; ///< The one that runs generated code.
  /// By its example rows.
  std::vector<Stretch> stretches;
  std::vector<int32_t> examples, position;
  /// How many lanes repeat the tile before, ahead of each stretch.
  int64_t overlap = 0;
  /// By export: its share of the sums.
  std::vector<std::vector<double>> totals;

  TileFields fields, heldFields;
  Walk walk;
  /// The frame's buffers, of which some may be another thread's.
  std::vector<void *> buffers;
};

/// Runs each position as an example of its own.
class AxisRun::Copies {
public:
  Copies(AxisRun &axis, bool withBackward);
  void run();

private:
  bool hasRoom(int64_t examples, int64_t nodes) const;
  void runShare(Worker &worker, int64_t begin, int64_t end) const;
  void runPiece(Worker &worker) const;

  AxisRun &axis;
  bool withBackward;
  int64_t bytesPerRow = 1;
};

/// Runs tiles of positions in lanes.
class AxisRun::Tiles final : private Spreader {
public:
  Tiles(AxisRun &axis, bool withBackward);
  void run();

private:
  int64_t blocksOf(int32_t example) const;
  void planGroup();
  void runGroup();
  void open(Worker &worker) const;
  void runShare(Worker &worker, int thread) const;
  void runTile(Worker &worker, int64_t tile) const;
  void addSumsOf(Worker &helper) const;

  void prepare() override;
  bool spread(abi::RangeFunction range, int64_t begin, int64_t end,
              int64_t rowCost) override;
  int numThreads() const override { return 1; }
  void fork(int, FunctionRef<int, Context &> task) override {
    task(0, leader.context);
  }

  AxisRun &axis;
  const Program &program;
  Worker &leader;
  bool withBackward;
  int64_t lanes;
  /// What a node keeps for each position until its tile is done.
  int64_t keptBytes = 0;

  /// The example rows that share a schedule, and how they are cut up.
  int32_t groupBegin = 0, groupEnd = 0;
  int64_t numBlocks = 0, numTiles = 0;
  int threads = 1;
};

} // namespace espalier

#endif
