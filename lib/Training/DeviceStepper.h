// Steps that keep the weights and the optimiser's state on a device.

#ifndef ESPALIER_LIB_TRAINING_DEVICESTEPPER_H
#define ESPALIER_LIB_TRAINING_DEVICESTEPPER_H

#include "Optimizer/DeviceOptimizer.h"
#include "espalier/Runtime/Offload/DeviceRun.h"

namespace espalier {

/// A step is one upload, the launches, one download and one wait. A batch that
/// is too large for the device goes in chunks, each with those of its own.
class DeviceStepper final : public Stepper {
public:
  DeviceStepper(Model &model, const ProgramRequest &request,
                const TrainingOptions &options, ThreadPool &pool);

  Outcome step(const Batch &batch, Optimizer::Step update,
               std::span<const int32_t> next) override;
  Outcome measure(const Batch &batch) override;

  void fetchWeights() override;
  std::span<const Optimizer::State> state() override;
  std::span<Optimizer::State> editState() override;

private:
  Outcome take(const Batch &batch, const Optimizer::Step *update,
               std::span<const int32_t> next);
  std::span<const int32_t> firstChunk(const Dataset &data,
                                      std::span<const int32_t> examples) const;
  void stage(const Batch &batch, std::span<const int32_t> chunk);
  bool isStaged(const Dataset &data, std::span<const int32_t> chunk) const;
  void queue(const Batch &batch, bool last, const Optimizer::Step *update);

  Parameters &parameters;
  BoundProgram bound;
  offload::DeviceProgram &program;
  DeviceOptimizer optimizer;
  Scheduler scheduler;
  abi::Frame schedule = {};
  offload::DeviceRun run;
  /// The optimiser's report, then the losses.
  offload::StagingBlock results;
  int lossBuffer;
  /// That of a chunk that is staged and has not run, or null.
  const Dataset *stagedData = nullptr;
  bool weightsChanged = false;
  /// Whether an error has left part of a batch's gradient behind.
  bool unfinished = false;
};

} // namespace espalier

#endif
