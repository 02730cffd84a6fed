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

bool all(const std::vector<bool> &bits) {
  return std::ranges::count(bits, false) == 0;
}

std::vector<bool> whichSettled(const Vocabularies &vocabularies) {
  std::vector<bool> settled;
  for (const Vocabulary &vocabulary : vocabularies)
    settled.push_back(vocabulary.settled());
  return settled;
}

bool sameTexts(const Vocabularies &some, const Vocabularies &others) {
  return std::ranges::equal(some, others, {}, &Vocabulary::texts,
                            &Vocabulary::texts);
}

/// Whether `wide` has all the texts of `narrow`, or is full of commoner ones.
bool covers(const Vocabulary &wide, const Vocabulary &narrow) {
  if (wide.decl().kind == VocabularyDecl::Kind::Sized &&
      std::ssize(wide.texts()) == wide.size() &&
      std::ssize(narrow.texts()) < wide.size())
    return true;
  return std::ranges::all_of(narrow.texts(), [&](const std::string &text) {
    return wide.find(text).has_value();
  });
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
  assigned.resize(schema().parameters.size());
  fixed = whichSettled(bench->vocabularies);
  if (bench->weights) {
    makeParameters(nullptr);
    keepValues();
  }
  bench->weights.reset();
}

LoadedModel::~LoadedModel() = default;

const Schema &LoadedModel::schema() const { return bench->schema(); }
Module &LoadedModel::module() const { return *bench->module; }
const std::string &LoadedModel::name() const { return opening->model; }

std::unique_lock<SharedMutex> LoadedModel::lockAlone() {
  std::unique_lock lock(mutex);
  if (wasEdited())
    keepValues();
  return lock;
}

/// By training, by a learner or through exposed memory.
bool LoadedModel::wasEdited() const {
  return model && model->parameters.version() != knownVersion;
}

void LoadedModel::keepValues() {
  assigned.assign(assigned.size(), true);
  fixed = whichSettled(bench->vocabularies);
  knownVersion = model->parameters.version();
}

bool LoadedModel::parametersSuit(const Invocation *call) const {
  if (!model || !call)
    return model != nullptr;
  bool choosesSeed = call->command == Command::Train || call->has("seed");
  return !call->has("vectors") &&
         (!choosesSeed || wasEdited() || all(assigned) ||
          settings(*call).training.seed == bench->settings.training.seed);
}

std::shared_ptr<Model> LoadedModel::makeModel(Vocabularies vocabularies,
                                              Settings settings) {
  auto exchange = [&] {
    std::swap(bench->vocabularies, vocabularies);
    std::swap(bench->settings, settings);
  };
  exchange();
  try {
    std::shared_ptr<Model> made = bench->makeModel();
    exchange();
    return made;
  } catch (...) {
    exchange();
    throw;
  }
}

void LoadedModel::makeParameters(const Invocation *call) {
  if (parametersSuit(call))
    return;
  Settings asked = settings(call ? *call : invocation(Command::Check, {}));
  Settings start = bench->settings;
  start.training.seed = asked.training.seed;
  start.quiet = asked.quiet;
  if (call && call->has("vectors")) {
    start.vectors = asked.vectors;
    for (const Assignment &vectors : start.vectors)
      if (assigned[findParameter(schema(), vectors.name)])
        refuse("the parameter " + inQuotes(vectors.name) +
               " has its values already; give 'vectors' when the model is "
               "compiled, or to the first call that trains it");
  }
  std::shared_ptr<Model> next = makeModel(bench->vocabularies, start);
  bench->settings = std::move(start);
  takeAssigned(*next);
  replace(std::move(next));
}

std::shared_ptr<Model> LoadedModel::initialModel(const Invocation &call) {
  std::unique_lock lock = lockAlone();
  Settings start = bench->settings;
  start.training.seed = settings(call).training.seed;
  return makeModel(bench->vocabularies, std::move(start));
}

/// A table that changes its size starts again from its initial values.
void LoadedModel::takeAssigned(Model &next) {
  for (int p = 0; p < next.parameters.size(); ++p) {
    assigned[p] =
        assigned[p] && next.parameters.shape(p) == model->parameters.shape(p);
    if (assigned[p])
      next.parameters.edit(p).assign(model->parameters.values(p).at(),
                                     schema().precision);
  }
}

LoadedModel::Reading LoadedModel::reading(const Invocation *call) {
  std::shared_lock lock(mutex);
  // Another thread's read may drop the parameters between the two locks.
  for (bool suit = parametersSuit(call); !suit; suit = model != nullptr) {
    lock.unlock();
    writing(call);
    lock.lock();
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
    refuse("the data was read before the model's vocabularies changed; read "
           "it again");
}

void LoadedModel::checkTrainingData(const Examples &examples) const {
  for (int v : examples.outgrown)
    if (!fixed[v])
      refuse("the vocabulary " + schema().vocabularies[v].name +
             " was taken from other data, and lacks texts of the training "
             "data; read the training data first, or with the option 'settle'");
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

void LoadedModel::setParameter(const espalier_tensor &values) {
  std::string name = given(values.name, "the parameter's name");
  int p = findParameter(schema(), name);
  Writing access = writing();
  Precision precision = checkReals(values, model->parameters.shape(p),
                                   "the parameter " + inQuotes(name));
  if (Reals &own = model->parameters.edit(p); own.at() != values.data)
    own.assign(values.data, precision);
  assigned[p] = true;
  knownVersion = model->parameters.version();
  // A shape does not say whether a sized vocabulary gave it a dimension.
  for (int v = 0; v < std::ssize(fixed); ++v)
    if (v == schema().parameters[p].tableVocabulary ||
        schema().vocabularies[v].kind == VocabularyDecl::Kind::Sized)
      fixed[v] = bench->vocabularies[v].settled();
}

void LoadedModel::withState(FunctionRef<const State &> use) {
  std::shared_lock lock(mutex);
  use({bench->vocabularies,
       wasEdited() ? whichSettled(bench->vocabularies) : fixed, numbering,
       model != nullptr});
}

/// Keeps the parameters where they are if their shapes allow it.
void LoadedModel::replace(std::shared_ptr<Model> next) {
  setVocabularies(next->vocabularies);
  bool fits = model != nullptr;
  for (int p = 0; fits && p < next->parameters.size(); ++p)
    fits = next->parameters.shape(p) == model->parameters.shape(p);
  if (fits) {
    model->vocabularies = std::move(next->vocabularies);
    model->parameters.assign(next->parameters);
  } else {
    model = std::move(next);
  }
  knownVersion = model->parameters.version();
  ++numChanges;
}

void LoadedModel::setVocabularies(const Vocabularies &vocabularies) {
  if (!sameTexts(bench->vocabularies, vocabularies))
    ++numbering;
  bench->vocabularies = vocabularies;
}

void LoadedModel::adopt(const Vocabularies &vocabularies) {
  if (sameTexts(bench->vocabularies, vocabularies)) {
    setVocabularies(vocabularies);
    if (model)
      model->vocabularies = vocabularies;
  } else if (exposed.empty() && std::ranges::count(assigned, true) == 0) {
    setVocabularies(vocabularies);
    model.reset();
    ++numChanges;
  } else {
    std::shared_ptr<Model> next = makeModel(vocabularies, bench->settings);
    takeAssigned(*next);
    replace(std::move(next));
  }
}

Vocabularies LoadedModel::storedVocabularies(const WeightsFile &file) const {
  Vocabularies vocabularies = makeVocabularies(schema());
  try {
    file.loadVocabularies(vocabularies);
  } catch (const Error &) {
    // A file from PyTorch may have no texts, and leave the model its own.
    vocabularies = bench->vocabularies;
    file.loadVocabularies(vocabularies);
  }
  return vocabularies;
}

void LoadedModel::loadVocabularies(const WeightsFile &file) {
  std::unique_lock lock = lockAlone();
  Vocabularies vocabularies = storedVocabularies(file);
  // One that was saved before it had texts says nothing.
  for (size_t v = 0; v < vocabularies.size(); ++v)
    if (vocabularies[v].texts().size() == 1)
      vocabularies[v] = bench->vocabularies[v];
  adopt(vocabularies);
  fixed = whichSettled(vocabularies);
}

void LoadedModel::loadWeights(const std::string &path) {
  WeightsFile file{SafetensorsReader(path)};
  std::unique_lock lock = lockAlone();
  auto next = std::make_shared<Model>(module(), storedVocabularies(file));
  file.loadParameters(next->parameters);
  for (const auto &[name, value] : file.constants())
    if (auto own = schema().constants.find(name);
        own != schema().constants.end() && own->second != value)
      printDiagnostic(printable(path) +
                      ": warning: the weights were made with " + name + " = " +
                      printable(value) + ", but the model has " + own->second);
  replace(std::move(next));
  keepValues();
  nextEpoch = 0;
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

bool LoadedModel::vocabulariesWithstand(Claim claim) const {
  return allSettled(bench->vocabularies) &&
         (all(fixed) || wasEdited() || claim == Claim::Evaluation ||
          (claim == Claim::Read && settledByRead));
}

Examples
LoadedModel::read(const Invocation &call, Claim claim,
                  const std::function<Examples(Vocabularies &)> &make) {
  auto numbered = [&](Examples examples) {
    examples.numbering = numbering;
    return examples;
  };
  bool bringsTexts = call.has("vocab") || call.has("resume");
  if (std::shared_lock lock(mutex);
      !bringsTexts && vocabulariesWithstand(claim))
    return numbered(make(bench->vocabularies));

  std::unique_lock lock = lockAlone();
  const Vocabularies &own = bench->vocabularies;
  Vocabularies next = makeVocabularies(schema());
  for (size_t v = 0; v < next.size(); ++v)
    if (fixed[v])
      next[v] = own[v];
  if (bringsTexts)
    takeTexts(call, next);
  std::vector<bool> nextFixed = whichSettled(next);
  bool withstand = vocabulariesWithstand(claim);
  for (size_t v = 0; withstand && v < next.size(); ++v)
    if (!nextFixed[v])
      next[v] = own[v];
  Examples examples = make(next);
  if (claim == Claim::Training && settledByRead && nextFixed == fixed &&
      std::ranges::equal(own, next, covers))
    return numbered(sameTexts(own, next) ? std::move(examples)
                                         : make(bench->vocabularies));
  adopt(next);
  fixed = std::move(nextFixed);
  if (!withstand)
    settledByRead = claim == Claim::Read;
  return numbered(std::move(examples));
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
