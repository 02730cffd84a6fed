// The training loop, with its safeguards and the state that resumes it.

#ifndef ESPALIER_TRAINING_TRAINER_H
#define ESPALIER_TRAINING_TRAINER_H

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

  int64_t bestEpoch = 0; ///< From 1; 0 before there is one.
  double bestScore = 0;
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
  std::optional<Evaluation> dev;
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

/// The number by which `keepBest` and `patience` judge an epoch.
class Criterion {
public:
  /// Throws InvalidOption.
  Criterion(const Schema &schema, const TrainingOptions &options, bool hasDev);

  /// The higher the better.
  double score(const EpochRecord &record) const;

private:
  int metric = -1; ///< Among the metrics; -1 is the loss.
  bool falls = true;
};

class Trainer {
public:
  enum class Outcome : uint8_t { Finished, OutOfPatience, Stopped };

  /// Trains the model's parameters in place. `dev` may be null.
  Trainer(Model &model, const Dataset &data, const Dataset *dev,
          TrainingOptions options, ThreadPool &pool);

  Outcome run(TrainingObserver &observer);

  /// Writes the weights (the best, with `keepBest`) and what `resume` needs.
  void save(const std::string &path) const;
  /// Goes on from a file of `save`, whose parameters the model has loaded.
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
    return best ? *best : model.parameters;
  }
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
  void judge(const EpochRecord &record);
  void warnOfZeroGradients(TrainingObserver &observer);
  void resumeProgress(const WeightsFile &file);
  void resumeHistory(const WeightsFile &file);

  Model &model;
  const Dataset &data;
  const Dataset *dev;
  TrainingOptions options;
  ProgramRequest request;
  Criterion criterion;
  std::unique_ptr<Stepper> stepper;
  std::optional<Evaluator> evaluator;

  Progress state;
  std::vector<EpochRecord> records;
  std::optional<Parameters> best;
  std::vector<int32_t> order;
  /// What has been warned about, so that it is said once.
  std::set<int32_t> reportedExamples, reportedParameters;
};

} // namespace espalier

#endif
