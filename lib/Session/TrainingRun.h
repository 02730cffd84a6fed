// One run of training with its files: it resumes, saves as it goes, and saves
// what it can when it is stopped or fails.

#ifndef ESPALIER_LIB_SESSION_TRAININGRUN_H
#define ESPALIER_LIB_SESSION_TRAININGRUN_H

#include "RunFiles.h"
#include "espalier/Session/Results.h"
#include "espalier/Training/RunRecord.h"

#include <chrono>

namespace espalier {

class TrainingRun final : TrainingObserver {
public:
  /// Makes every check that can refuse the run, and changes no file. The model
  /// has the parameters of `checkpoint`. That and `dev` may be null.
  TrainingRun(const Settings &settings, Model &model, const Dataset &data,
              const Dataset *dev, const WeightsFile *checkpoint,
              RunFiles &files, Observer &observer);

  /// However it ends, the model has the weights that were kept.
  TrainingResult complete(RunObserver &watcher);
  /// As `TrainingOptions::firstEpoch`, for a run that follows this one.
  int64_t nextEpoch() const {
    return options.firstEpoch + trainer.progress().epochsBegun();
  }

private:
  using Clock = std::chrono::steady_clock;

  void stepDone(const StepRecord &record) override;
  void epochDone(const EpochRecord &record) override;
  void warn(const std::string &message) override { observer.warn(message); }
  bool wantsStop() override { return watcher->wantsStop(); }

  void describeRun(const Dataset &data);
  void describeStart();
  void resume(const RunRecord &binding);
  void saveWeights();
  void save();
  std::string describeSaved(int64_t epoch) const;
  std::string rescue(const std::exception &cause);

  const Settings &settings;
  Model &model;
  const WeightsFile *checkpoint;
  RunFiles &files;
  Observer &observer;
  RunObserver *watcher = nullptr;
  TrainingOptions options;
  ThreadPool pool;
  Trainer trainer;
  RunRecord record;
  TrainingResult result;
  bool unsaved = true;
  int64_t savedBest = 0; ///< The best epoch at the time of the last save.
  Clock::time_point lastSave = Clock::now();
  Clock::duration saveTime = {};
};

} // namespace espalier

#endif
