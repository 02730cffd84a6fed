// What every command sets up: settings, the module, its data and its weights.

#ifndef ESPALIER_LIB_COMMANDS_WORKBENCH_H
#define ESPALIER_LIB_COMMANDS_WORKBENCH_H

#include "Flags.h"
#include "espalier/Commands/Commands.h"
#include "espalier/Runtime/Profile.h"
#include "espalier/Training/Weights.h"

#include <set>

namespace espalier::commands {

/// Data is read before the model is made, since it may settle the vocabularies
/// that size the tables.
class Workbench {
public:
  /// Opens the weights, loads the module and applies its defaults.
  Workbench(const Host &host, const Invocation &invocation);
  Workbench(const Workbench &) = delete;
  Workbench &operator=(const Workbench &) = delete;

  const Schema &schema() const { return module->schema(); }
  /// Whether the weights are those of a run that `--resume` goes on with.
  bool resuming() const { return resumed; }
  /// The examples at a time for a command that does not train.
  int64_t batch() const;

  /// Prints the reader's warnings.
  Dataset read(const std::vector<std::string> &paths, const Needs &needs);
  /// With its weights loaded, or else initialised.
  std::unique_ptr<Model> makeModel() const;

  /// Refuses a file that cannot be written, or that is one of the inputs.
  void checkOutput(const std::string &path) const;
  /// Prints to standard error, unless `--quiet`.
  void note(const std::string &text) const;
  void noteIfUntrained() const;
  /// Prints a warning of the compiler once, however often the model is read.
  void warn(const std::string &text);

  const Host &host;
  const Invocation &invocation;
  Settings settings;
  std::optional<Profile> profile; ///< With `--profile`.
  std::optional<WeightsFile> weights;
  std::unique_ptr<Module> module;
  Vocabularies vocabularies;
  ReadReport report; ///< Of the last read.

private:
  void load();
  void chooseDevice() const;
  void settleVocabularies();
  void loadVectors(Model &model, const Assignment &vectors) const;

  bool resumed = false;
  std::set<std::string> warnings;
};

/// Adds to `needs` what `more` needs.
void addNeeds(Needs &needs, const Needs &more);

// Each returns the exit status.
int runCheck(Workbench &bench);
int runTrain(Workbench &bench);
int runEval(Workbench &bench);
int runPredict(Workbench &bench);
int runGrad(Workbench &bench);
int runInspect(Workbench &bench);
int runBuild(Workbench &bench);
int runDevices(const Invocation &invocation);

} // namespace espalier::commands

#endif
