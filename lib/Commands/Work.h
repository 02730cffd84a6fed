// The commands' work, for a caller that has a model and its data already.

#ifndef ESPALIER_LIB_COMMANDS_WORK_H
#define ESPALIER_LIB_COMMANDS_WORK_H

#include "Workbench.h"
#include "espalier/Runtime/Executor.h"
#include "espalier/Training/Gradient.h"

namespace espalier::commands {

/// Checks the run's files, and returns the program that it needs.
ProgramRequest planTraining(const Workbench &bench);
/// Leaves the model with the weights that were kept. `dev` may be null.
int trainModel(Workbench &bench, Model &model, const Dataset &data,
               const Dataset *dev);

GradientOptions planGradient(const Workbench &bench);
int printGradient(const Workbench &bench, Model &model, const Dataset &data,
                  GradientOptions options);

/// `executor` runs the model's `predictionRequest`.
void printPredictions(const Model &model, Executor &executor,
                      const Dataset &data, int64_t batchSize);

} // namespace espalier::commands

#endif
