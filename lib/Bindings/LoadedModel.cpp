// Keeps a model's options, vocabularies and parameters consistent over time.

#include "espalier/Bindings/LoadedModel.h"

#include "CallOptions.h"
#include "Commands/Console.h"
#include "Commands/Workbench.h"
#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier::bindings {

using namespace commands;

namespace {

class BorrowedModule final : public Module {
public:
  explicit BorrowedModule(Module &module) : module(module) {
    deviceNumber = module.deviceNumber;
  }
  const Schema &schema() const override { return module.schema(); }
  const Program &program(const ProgramRequest &request) override {
    return module.program(request);
  }

private:
  Module &module;
};

bool allSettled(const Vocabularies &vocabularies) {
  return std::ranges::all_of(vocabularies, &Vocabulary::settled);
}

bool choosesDevice(const Invocation::Use &use) {
  return use.flag->key() == "device";
}

FlagUses parseLaterOptions(const std::vector<std::string> &options) {
  FlagUses uses = parseOptions(options);
  for (const Invocation::Use &use : uses)
    if (decidesCompilation(*use.flag))
      refuse("the option " + inQuotes(use.flag->key()) +
             " can be given only when the model is compiled");
  return uses;
}

} // namespace

std::unique_ptr<Module> borrow(Module &module) {
  return std::make_unique<BorrowedModule>(module);
}

LoadedModel::LoadedModel(Host loader, const std::string &path,
                         const char *const *options)
    : host(std::move(loader)), opening(std::make_unique<Invocation>()) {
  opening->model = path;
  opening->flags = parseOptions(textsOf(options));
  bench = std::make_unique<Workbench>(host, *opening);
  borrowingHost.name = host.name;
  borrowingHost.load = [this](const auto &...) { return borrow(module()); };
  standing = std::make_unique<Invocation>(*opening);
  std::erase_if(standing->flags, [](const Invocation::Use &use) {
    return decidesCompilation(*use.flag) || choosesDevice(use) ||
           (use.flag->traits & Flag::StartsFresh);
  });
  if (bench->weights)
    makeParameters(nullptr);
  bench->weights.reset();
}

LoadedModel::~LoadedModel() = default;

const Schema &LoadedModel::schema() const { return bench->schema(); }
Module &LoadedModel::module() const { return *bench->module; }
const std::string &LoadedModel::name() const { return opening->model; }

std::shared_lock<std::shared_mutex> LoadedModel::lockShared() {
  std::scoped_lock pass(turnstile);
  return std::shared_lock(mutex);
}

std::unique_lock<std::shared_mutex> LoadedModel::lockAlone() {
  std::scoped_lock pass(turnstile);
  return std::unique_lock(mutex);
}

void LoadedModel::makeParameters(const Invocation *call) {
  if (model) {
    if (call && call->has("vectors"))
      refuse(
          "the parameters have their values already; give 'vectors' when the "
          "model is compiled, or to the first call that uses them");
    return;
  }
  Settings first = settings(call ? *call : invocation(Command::Check, {}));
  bench->settings.training.seed = first.training.seed;
  std::vector<Assignment> earlier = bench->settings.vectors;
  if (call && call->has("vectors"))
    bench->settings.vectors = first.vectors;
  try {
    model = bench->makeModel();
  } catch (...) {
    bench->settings.vectors = earlier;
    throw;
  }
}

LoadedModel::Reading LoadedModel::reading(const Invocation *call) {
  std::shared_lock lock = lockShared();
  if (!model || (call && call->has("vectors"))) {
    lock.unlock();
    writing(call);
    lock = lockShared();
  }
  return {std::move(lock), model};
}

LoadedModel::Writing LoadedModel::writing(const Invocation *call) {
  std::unique_lock lock = lockAlone();
  makeParameters(call);
  ++numChanges;
  return {std::move(lock), model};
}

void LoadedModel::checkOwn(const Examples &examples) const {
  if (examples.schema != &schema())
    refuse("the data was read by another model; read it with this one");
  if (examples.numbering != numbering)
    refuse("the data was read before weights with other vocabularies were "
           "loaded; read it again");
}

espalier_tensor LoadedModel::expose(const std::string &parameter) {
  int p = findParameter(schema(), parameter);
  std::unique_lock lock = lockAlone();
  makeParameters(nullptr);
  if (exposed.empty() || exposed.back() != model)
    exposed.push_back(model);
  const Shape &shape = model->parameters.shape(p);
  return {schema().parameters[p].name.c_str(), typeOf(schema().precision),
          int32_t(shape.size()), shape.data(),
          model->parameters.values(p).at()};
}

void LoadedModel::touch() {
  std::unique_lock lock = lockAlone();
  if (model && model->parameters.size() > 0)
    model->parameters.edit(0);
}

void LoadedModel::withVocabularies(
    const std::function<void(const Vocabularies &)> &use) {
  std::shared_lock lock = lockShared();
  use(bench->vocabularies);
}

/// Keeps the parameters where they are if their shapes allow it.
void LoadedModel::replace(std::shared_ptr<Model> next) {
  bench->vocabularies = next->vocabularies;
  bool fits = model != nullptr;
  for (int p = 0; fits && p < next->parameters.size(); ++p)
    fits = next->parameters.shape(p) == model->parameters.shape(p);
  if (fits) {
    model->vocabularies = std::move(next->vocabularies);
    model->parameters.assign(next->parameters);
  } else {
    model = std::move(next);
  }
}

/// Only the tables that grow start again from their initial values.
void LoadedModel::adopt(Vocabularies vocabularies) {
  if (!model) {
    bench->vocabularies = std::move(vocabularies);
    return;
  }
  auto next = std::make_shared<Model>(module(), std::move(vocabularies));
  next->parameters.initialize(bench->settings.training.seed);
  for (int p = 0; p < next->parameters.size(); ++p)
    if (next->parameters.shape(p) == model->parameters.shape(p))
      next->parameters.edit(p).assign(model->parameters.values(p).at(),
                                      schema().precision);
  replace(std::move(next));
}

void LoadedModel::loadWeights(const std::string &path) {
  WeightsFile file{SafetensorsReader(path)};
  Vocabularies vocabularies = makeVocabularies(schema());
  std::unique_lock lock = lockAlone();
  try {
    file.loadVocabularies(vocabularies);
  } catch (const Error &) {
    // A file from PyTorch may have no texts, and leave the model its own.
    vocabularies = bench->vocabularies;
    file.loadVocabularies(vocabularies);
  }
  auto next = std::make_shared<Model>(module(), vocabularies);
  file.loadParameters(next->parameters);
  for (const auto &[name, value] : file.constants())
    if (auto own = schema().constants.find(name);
        own != schema().constants.end() && own->second != value)
      printDiagnostic(printable(path) +
                      ": warning: the weights were made with " + name + " = " +
                      printable(value) + ", but the model has " + own->second);
  for (size_t v = 0; v < vocabularies.size(); ++v)
    if (bench->vocabularies[v].settled() &&
        bench->vocabularies[v].texts() != vocabularies[v].texts())
      ++numbering;
  ++numChanges;
  replace(std::move(next));
}

/// The texts that the call's `vocab` files, or the run it resumes, give.
void LoadedModel::takeTexts(const Invocation &call,
                            Vocabularies &vocabularies) {
  std::unique_ptr<Workbench> other = workbench(call);
  for (size_t v = 0; v < vocabularies.size(); ++v) {
    Vocabulary &theirs = other->vocabularies[v];
    if (!vocabularies[v].settled())
      vocabularies[v] = std::move(theirs);
    else if (theirs.settled() && theirs.texts() != vocabularies[v].texts())
      refuse("the vocabulary " + theirs.decl().name +
             " has other texts already than 'vocab' or 'resume' gives; start "
             "from a new model");
  }
}

Examples
LoadedModel::read(const Invocation &call,
                  const std::function<Examples(Vocabularies &)> &make) {
  bool bringsTexts = call.has("vocab") || call.has("resume");
  if (std::shared_lock lock = lockShared();
      !bringsTexts && allSettled(bench->vocabularies)) {
    Examples examples = make(bench->vocabularies);
    examples.numbering = numbering;
    return examples;
  }
  std::unique_lock lock = lockAlone();
  Vocabularies vocabularies = bench->vocabularies;
  if (bringsTexts)
    takeTexts(call, vocabularies);
  Examples examples = make(vocabularies);
  examples.numbering = numbering;
  if (!allSettled(bench->vocabularies))
    adopt(std::move(vocabularies));
  return examples;
}

void LoadedModel::configure(const char *const *options) {
  FlagUses uses = parseLaterOptions(textsOf(options));
  for (const Invocation::Use &use : uses)
    if (use.flag->traits & Flag::StartsFresh)
      refuse("the option " + inQuotes(use.flag->key()) +
             " acts once; give it to the first call that can use it");
  std::unique_lock lock(configuring);
  Invocation next = *standing;
  overrideFlags(next.flags, uses);
  int device = settings(next).device;
  std::erase_if(next.flags, choosesDevice);
  *standing = std::move(next);
  lock.unlock();
  if (device >= 0) {
    std::unique_lock alone = lockAlone();
    module().deviceNumber = device;
  }
}

Invocation LoadedModel::invocation(Command command,
                                   const std::vector<std::string> &options) {
  FlagUses uses = parseLaterOptions(options);
  for (const Invocation::Use &use : uses)
    if (!use.flag->group->serves(command) || choosesDevice(use))
      refuse(inQuotes(use.flag->key()) + " is not an option of this call");
  std::scoped_lock lock(configuring);
  Invocation call = *standing;
  call.command = command;
  std::erase_if(call.flags, [&](const Invocation::Use &use) {
    return !use.flag->group->serves(command);
  });
  overrideFlags(call.flags, uses);
  return call;
}

Settings LoadedModel::settings(const Invocation &call) const {
  return makeSettings(call, schema().defaults);
}

std::unique_ptr<Workbench>
LoadedModel::workbench(const Invocation &call) const {
  auto other = std::make_unique<Workbench>(borrowingHost, call);
  other->settings.json = other->settings.quiet = true;
  return other;
}

} // namespace espalier::bindings
