// The training loop, with its safeguards and the state that resumes it.

#ifndef ESPALIER_TRAINING_TRAINER_H
#define ESPALIER_TRAINING_TRAINER_H

#include "espalier/Training/Criterion.h"
#include "espalier/Training/Evaluator.h"
#include "espalier/Training/Stepper.h"
#include "espalier/Training/Weights.h"

#include <set>

namespace espalier {

/// Where a run stands. With the weights and the optimiser's state, it decides
/// all that follows: order and dropout derive from the seed and the epoch.
struct Progress {
  int64_t epochs = 0; ///< Finished.
  int64_t steps = 0;  ///< Updates applied.
  int64_t numExamples = 0;

  /// The epoch under way.
  struct Epoch {
    int64_t position = 0; ///< Examples taken.
    int64_t steps = 0, skipped = 0;
    int64_t examples = 0; ///< In the steps that were applied.
    double lossSum = 0;
    std::vector<double> normSums; ///< By parameter.
  } epoch;

  /// From 1; 0 before there is one. An epoch that the limit on steps cut short
  /// does not count, since a run that goes further would never have judged it.
  int64_t bestEpoch = 0;
  double bestScore = 0;

  int64_t epochsBegun() const { return epochs + (epoch.position > 0); }
  /// Whether a run with these limits would have ended before it came this far.
  bool isPast(const TrainingOptions &options) const {
    return steps > options.stepLimit() || epochsBegun() > options.epochLimit();
  }
};

struct StepRecord {
  int64_t epoch = 0, step = 0; ///< From 1.
  double loss = 0;
  double gradientNorm = 0, clippedNorm = 0, updateNorm = 0;
  double learningRate = 0; ///< Of a parameter without its own.
  bool skipped = false;    ///< For not being finite.
};

struct EpochRecord {
  int64_t epoch = 0; ///< From 1.
  double loss = 0;
  double seconds = 0, examplesPerSecond = 0;
  int64_t skipped = 0;
  /// By parameter: its gradient's norm, averaged over the steps.
  std::vector<double> gradientNorms;
  std::optional<Scores> dev;
};

/// The trainer may be saved from within any of these.
class TrainingObserver {
public:
  virtual ~TrainingObserver() = default;
  virtual void stepDone(const StepRecord &record) {}
  /// Also for an epoch that the limit on steps cuts short.
  virtual void epochDone(const EpochRecord &record) {}
  /// A finished diagnostic.
  virtual void warn(const std::string &message) {}
  /// Asked before each step.
  virtual bool wantsStop() { return false; }
};

/// A step that was refused under `stopOnNonFinite`. The weights and the state
/// are still those from before it.
class NonFiniteStep : public Error {
public:
  using Error::Error;
};

/// The latest weights are of no use, and nothing can go on from them.
class Divergence : public Error {
public:
  using Error::Error;
};

class Trainer {
public:
  enum class Outcome : uint8_t { Finished, OutOfPatience, Stopped };

  /// Trains the model's parameters in place. `dev` may be null.
  Trainer(Model &model, const Dataset &data, const Dataset *dev,
          TrainingOptions options, ThreadPool &pool);

  Outcome run(TrainingObserver &observer);

  /// Shows `use` a file of the kept weights and of what `resume` needs.
  void withCheckpoint(FunctionRef<SafetensorsView &> use) const;
  /// By how much a checkpoint's tensors may yet grow.
  uint64_t checkpointGrowth() const;
  /// Goes on from a checkpoint whose parameters the model has loaded. Refuses
  /// one that an unbroken run with these limits would not have passed through.
  void resume(const WeightsFile &file);

  const Progress &progress() const { return state; }
  /// Of the whole run. Epochs from before `resume` have only their scores.
  const std::vector<EpochRecord> &history() const { return records; }
  const std::vector<int> &trainedParameters() const {
    return request.parameters;
  }
  /// The best weights so far with `keepBest`, else the latest.
  const Parameters &keptParameters() const {
    stepper->fetchWeights();
    return best && !cutEpochIsBest() ? *best : model.parameters;
  }
  /// The epoch that they are from, or 0 if none has been chosen.
  int64_t keptEpoch() const;
  /// With `keepBest`, those of the best whole epoch; null before there is one.
  const Parameters *bestParameters() const { return best ? &*best : nullptr; }
  /// How many updates the whole run has, if none is skipped.
  int64_t plannedSteps() const;

private:
  Outcome runEpochs(TrainingObserver &observer);
  bool outOfSteps() const;
  bool outOfPatience() const;
  void shuffle();
  std::span<const int32_t> batchAt(int64_t position) const;
  StepRecord step(TrainingObserver &observer);
  void refuseStep(std::span<const int32_t> batch, const RunMode &mode,
                  TrainingObserver &observer);
  EpochRecord closeEpoch(int64_t examples, double seconds,
                         TrainingObserver &observer);
  double scoreOf(const EpochRecord &record) const;
  bool beatsBest(const EpochRecord &record) const;
  bool cutEpochIsBest() const;
  void judge(const EpochRecord &record);
  void warnOfZeroGradients(TrainingObserver &observer);
  void resumeProgress(const WeightsFile &file);
  void resumeHistory(const WeightsFile &file);
  void resumeBest(const WeightsFile &file);
  void checkLimits(const WeightsFile &file) const;

  Model &model;
  const Dataset &data;
  const Dataset *dev;
  TrainingOptions options;
  ProgramRequest request;
  Criterion criterion;
  std::unique_ptr<Stepper> stepper;
  std::optional<Evaluator> evaluator;

  Progress state;
  /// One for each whole epoch and, at the limit on steps, for the one cut
  /// short.
  std::vector<EpochRecord> records;
  std::optional<Parameters> best;
  std::vector<int32_t> order;
  /// What has been warned about, so that it is said once.
  std::set<int32_t> reportedExamples, reportedParameters;
  bool reportedDev = false;
};

/// Nothing for a file that holds no training state.
std::optional<Progress> progressOf(const WeightsFile &file);

} // namespace espalier

#endif
