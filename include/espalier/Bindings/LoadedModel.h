// A model that lives from call to call, and that threads share.

#ifndef ESPALIER_BINDINGS_LOADEDMODEL_H
#define ESPALIER_BINDINGS_LOADEDMODEL_H

#include "espalier/Bindings/Examples.h"
#include "espalier/Commands/Commands.h"
#include "espalier/Training/Model.h"

#include <mutex>
#include <shared_mutex>

namespace espalier::commands {
enum class Command : uint8_t;
struct Invocation;
struct Settings;
class Workbench;
} // namespace espalier::commands

namespace espalier::bindings {

/// A module that stands for another, and does not own it.
std::unique_ptr<Module> borrow(Module &module);

/// The parameters are made when they are first used, so that the first data can
/// size the tables and a first `train` can give the seed, as in a command.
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
  using Reading = Access<std::shared_lock<std::shared_mutex>>;
  using Writing = Access<std::unique_lock<std::shared_mutex>>;
  /// `call` may give a seed and vectors to parameters that are yet to be made.
  Reading reading(const commands::Invocation *call = nullptr);
  Writing writing(const commands::Invocation *call = nullptr);
  /// How often `writing` was called. Only with an access in hand.
  uint64_t changes() const { return numChanges; }
  /// Throws unless the examples are this model's, as it is now. Likewise.
  void checkOwn(const Examples &examples) const;

  /// The parameter's memory, which then stays for as long as this object.
  espalier_tensor expose(const std::string &parameter);
  /// Makes packed copies stale, after a write to exposed memory.
  void touch();
  void loadWeights(const std::string &path);
  void withVocabularies(const std::function<void(const Vocabularies &)> &use);

  /// Calls `make`, which may settle the vocabularies, under the lock it needs.
  Examples read(const commands::Invocation &call,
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
  std::shared_lock<std::shared_mutex> lockShared();
  std::unique_lock<std::shared_mutex> lockAlone();
  void makeParameters(const commands::Invocation *call);
  void takeTexts(const commands::Invocation &call, Vocabularies &vocabularies);
  void adopt(Vocabularies vocabularies);
  void replace(std::shared_ptr<Model> next);

  Host host, borrowingHost;
  /// The flags that compiled the model, and those that calls start from.
  std::unique_ptr<commands::Invocation> opening, standing;
  /// It owns the module and the vocabularies.
  std::unique_ptr<commands::Workbench> bench;
  std::shared_ptr<Model> model;
  std::vector<std::shared_ptr<Model>> exposed;
  uint64_t numChanges = 0;
  int64_t numbering = 0;

  std::shared_mutex mutex;
  /// A writer holds it while it waits, so that readers cannot starve it.
  std::mutex turnstile;
  std::mutex configuring;
};

} // namespace espalier::bindings

#endif
