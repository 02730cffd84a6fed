// The JSON records of a run: those of `--json`, and the file of `--log`.

#ifndef ESPALIER_LIB_COMMANDS_TRAININGLOG_H
#define ESPALIER_LIB_COMMANDS_TRAININGLOG_H

#include "Json.h"
#include "espalier/Training/Trainer.h"

#include <fstream>

namespace espalier::commands {

/// The members of an epoch's object.
void writeEpoch(Json &json, const EpochRecord &record);

class TrainingLog {
public:
  /// Of an earlier log, keeps only what the trainer has already done. So after
  /// a kill, no step is listed twice.
  TrainingLog(std::string path, const Trainer &trainer, const Schema &schema);

  void add(const StepRecord &record);
  void add(const EpochRecord &record);

private:
  void write(Json &json);
  void checkStream() const;

  std::string path;
  const Trainer &trainer;
  const Schema &schema;
  std::ofstream stream;
};

} // namespace espalier::commands

#endif
