// A model that lives from call to call, and that threads share.

#ifndef ESPALIER_BINDINGS_LOADEDMODEL_H
#define ESPALIER_BINDINGS_LOADEDMODEL_H

#include "espalier/Bindings/Examples.h"
#include "espalier/Commands/Commands.h"
#include "espalier/Runtime/Fork.h"
#include "espalier/Support/FunctionRef.h"
#include "espalier/Training/Model.h"

#include <mutex>
#include <shared_mutex>

namespace espalier {
class WeightsFile;
} // namespace espalier

namespace espalier::commands {
enum class Command : uint8_t;
struct Invocation;
struct Settings;
class Workbench;
} // namespace espalier::commands

namespace espalier::bindings {

/// A module that stands for another, and does not own it.
std::unique_ptr<Module> borrow(Module &module);

/// The parameters are made when they are first used. Until one is trained,
/// loaded or set, it is made again for another seed or other vocabularies, so
/// that a first `train` gives what the command does, whatever came before it.
class LoadedModel {
public:
  /// `host.load` makes the module from `path`.
  LoadedModel(Host host, const std::string &path, const char *const *options);
  ~LoadedModel();

  const Schema &schema() const;
  Module &module() const;
  /// What diagnostics call the model.
  const std::string &name() const;

  /// The parameters and vocabularies, for as long as it lives. A thread may
  /// hold only one at a time. `model` differs from an earlier one only if a
  /// vocabulary has changed.
  template <typename Lock>
  struct Access {
    Lock lock;
    std::shared_ptr<Model> model;
  };
  using Reading = Access<std::shared_lock<SharedMutex>>;
  using Writing = Access<std::unique_lock<SharedMutex>>;
  /// `call` may give a seed and vectors to parameters that have no other
  /// values.
  Reading reading(const commands::Invocation *call = nullptr);
  Writing writing(const commands::Invocation *call = nullptr);
  /// How often `writing` was called. Only with an access in hand.
  uint64_t changes() const { return numChanges; }
  /// Throws unless the examples are this model's, as it is now. Likewise.
  void checkOwn(const Examples &examples) const;
  /// Throws if other data has settled the vocabularies that these examples, as
  /// the first training data, should have. Likewise.
  void checkTrainingData(const Examples &examples) const;
  /// As `TrainingOptions::firstEpoch`, for the next run. Only with `writing`.
  int64_t nextEpoch = 0;

  /// The parameter's memory, which then stays for as long as this object.
  espalier_tensor expose(const std::string &parameter);
  /// Makes packed copies stale, after a write to exposed memory.
  void touch();
  void setParameter(const espalier_tensor &values);
  /// A new model with the call's seed. This one stays as it is.
  std::shared_ptr<Model> initialModel(const commands::Invocation &call);
  void loadWeights(const std::string &path);
  void loadVocabularies(const WeightsFile &file);

  struct State {
    const Vocabularies &vocabularies;
    const std::vector<bool> &fixed; ///< By vocabulary: no data will change it.
    int64_t numbering;              ///< Rises when a vocabulary's texts change.
    bool hasValues;                 ///< Whether the parameters have been made.
  };
  void withState(FunctionRef<const State &> use);

  /// The right of some data to settle the vocabularies that are not fixed.
  enum class Claim : uint8_t {
    Evaluation, ///< If they have no texts.
    Read,       ///< Also if an evaluation gave those.
    Training    ///< Unless a read gave them all of this data's texts.
  };
  /// Calls `make`, which may settle the vocabularies, under the lock it needs.
  /// If it throws, nothing has changed.
  Examples read(const commands::Invocation &call, Claim claim,
                const std::function<Examples(Vocabularies &)> &make);

  void configure(const char *const *options);
  /// A call's options, over those of the model.
  commands::Invocation invocation(commands::Command command,
                                  const std::vector<std::string> &options);
  commands::Settings settings(const commands::Invocation &call) const;
  /// For the commands' own code. `call` must outlive it.
  std::unique_ptr<commands::Workbench>
  workbench(const commands::Invocation &call) const;

private:
  std::unique_lock<SharedMutex> lockAlone();
  bool wasEdited() const;
  void keepValues();
  bool parametersSuit(const commands::Invocation *call) const;
  std::shared_ptr<Model> makeModel(Vocabularies vocabularies,
                                   commands::Settings settings);
  void makeParameters(const commands::Invocation *call);
  void takeAssigned(Model &next);
  void replace(std::shared_ptr<Model> next);
  bool vocabulariesWithstand(Claim claim) const;
  Vocabularies storedVocabularies(const WeightsFile &file) const;
  void takeTexts(const commands::Invocation &call, Vocabularies &vocabularies);
  void setVocabularies(const Vocabularies &vocabularies);
  void adopt(const Vocabularies &vocabularies);

  Host host, borrowingHost;
  /// The flags that compiled the model, and those that calls start from.
  std::unique_ptr<commands::Invocation> opening, standing;
  /// It owns the module and the vocabularies.
  std::unique_ptr<commands::Workbench> bench;
  std::shared_ptr<Model> model;
  std::vector<std::shared_ptr<Model>> exposed;
  uint64_t numChanges = 0;
  int64_t numbering = 0;
  std::vector<bool> assigned; ///< By parameter: it was trained, loaded or set.
  std::vector<bool> fixed;    ///< As in `State`.
  bool settledByRead = false; ///< Under `Claim::Read`.
  /// The parameters' version when `assigned` was last brought up to date.
  uint64_t knownVersion = 0;

  SharedMutex mutex;
  std::mutex configuring;
};

} // namespace espalier::bindings

#endif
