// Brings a model, its weights, its vocabularies and its data together.

#include "Workbench.h"
#include "ModelOptions.h"

#include "Console.h"
#include "espalier/Data/Vectors.h"
#include "espalier/Support/Files.h"
#include "espalier/Support/Text.h"
#include "espalier/Training/Evaluator.h"

#include <algorithm>
#include <filesystem>

namespace espalier::commands {

Workbench::Workbench(const Host &host, const Invocation &invocation)
    : host(host), invocation(invocation),
      settings(makeSettings(invocation, {})) {
  load();
  checkModelOptions(schema(), invocation);
  // Defaults are known only once the model has been read.
  settings = makeSettings(invocation, schema().defaults);
  if (changesCompilation(schema().defaults))
    load();
  if (weights)
    settings.compile.storedConstants = weights->constants();
  chooseDevice();
  settleVocabularies();
}

void Workbench::chooseDevice() const {
  if (settings.device < 0)
    return;
  if ((host.builtWith ? *host.builtWith : settings.compile).target ==
      Target::CPU)
    throw UsageError("--device: the model runs on the CPU; devices are for "
                     "--target cuda and --target opencl");
  module->deviceNumber = settings.device;
}

void Workbench::load() {
  if (settings.profile)
    profile.emplace();
  std::error_code ignored;
  resumed = settings.resume &&
            std::filesystem::is_regular_file(settings.output, ignored);
  const std::string &path = resumed ? settings.output : settings.weights;
  CompileOptions options = settings.compile;
  if (!path.empty())
    weights.emplace(SafetensorsReader(path));
  else if (!host.builtInWeights.empty())
    weights.emplace(SafetensorsReader(
        std::as_bytes(std::span(host.builtInWeights)), "the built-in weights"));
  if (weights)
    options.storedConstants = weights->constants();
  module = host.load(invocation.model, options,
                     [this](const std::string &text) { warn(text); });
}

void Workbench::settleVocabularies() {
  vocabularies = makeVocabularies(schema());
  for (const auto &[name, file] : settings.vocab) {
    std::vector<std::string> names;
    Vocabulary *chosen = nullptr;
    for (Vocabulary &vocabulary : vocabularies) {
      if (vocabulary.closed())
        continue;
      names.push_back(vocabulary.decl().name);
      if (names.back() == name)
        chosen = &vocabulary;
    }
    if (!chosen)
      throw InvalidOption(
          "--vocab: the model has no open or sized vocabulary " +
          inQuotes(name) +
          (names.empty() ? "" : "; expected " + listAlternatives(names)));
    readVocabularyFile(file, *chosen);
  }
  if (weights)
    weights->loadVocabularies(vocabularies);
}

int64_t Workbench::batch() const {
  return invocation.has("batch") ? settings.training.batch : inferenceBatch;
}

Dataset Workbench::read(const std::vector<std::string> &paths,
                        const Needs &needs) {
  Profile::Timer timer("reading the data");
  Dataset data =
      readDataset(schema(), needs, paths, settings.read, vocabularies, report);
  printDiagnostic(warningsOf(report));
  return data;
}

std::unique_ptr<Model> Workbench::makeModel() const {
  Profile::Timer timer("setting the weights");
  auto model = std::make_unique<Model>(*module, vocabularies);
  if (weights)
    weights->loadParameters(model->parameters);
  else
    model->parameters.initialize(settings.training.seed);
  if (!resumed)
    for (const Assignment &vectors : settings.vectors)
      loadVectors(*model, vectors);
  return model;
}

void Workbench::loadVectors(Model &model, const Assignment &vectors) const {
  int p = findParameter(schema(), vectors.name);
  const ParameterDecl &decl = schema().parameters[p];
  // A shape does not say which vocabulary a fixed dimension came from.
  std::vector<const Vocabulary *> fitting;
  for (int v = 0; v < std::ssize(vocabularies); ++v)
    if (decl.tableVocabulary >= 0
            ? v == decl.tableVocabulary
            : !decl.shape.empty() &&
                  vocabularies[v].decl().size == decl.shape[0])
      fitting.push_back(&vocabularies[v]);
  if (fitting.size() != 1)
    throw InvalidOption(
        "--vectors: " + decl.name + " is " +
        typeName(model.parameters.shape(p)) + ", and " +
        (fitting.empty() ? "no vocabulary" : "more than one vocabulary") +
        " has a text for each of its rows");
  if (!fitting[0]->settled())
    throw InvalidOption("--vectors: " + fitting[0]->decl().name +
                        " has no texts yet; give data, --vocab or --weights");

  VectorCoverage coverage =
      readVectors(vectors.value, *fitting[0], model.parameters.rowSize(p),
                  schema().precision, model.parameters.edit(p).at());
  double share =
      double(coverage.found) / double(std::max<int64_t>(coverage.texts, 1));
  note(printable(vectors.value) + ": vectors for " +
       std::to_string(coverage.found) + " of " +
       counted(coverage.texts, "text") + " of " + fitting[0]->decl().name +
       " (" + rounded(100 * share, 3) + "%)");
}

void Workbench::checkOutput(const std::string &path) const {
  if (path.empty())
    return;
  std::vector<std::string> inputs = invocation.data;
  inputs.push_back(invocation.model);
  for (const auto *more : {&settings.dev, &settings.read.attach})
    inputs.insert(inputs.end(), more->begin(), more->end());
  for (const auto *more : {&settings.vectors, &settings.vocab})
    for (const Assignment &assignment : *more)
      inputs.push_back(assignment.value);
  std::error_code ignored;
  for (const std::string &input : inputs)
    if (std::filesystem::equivalent(path, input, ignored))
      throw Error(printable(path) + ": error: this file is also an input, "
                                    "and would be lost; write to another");
  checkWritable(path);
}

void Workbench::note(const std::string &text) const {
  if (!settings.quiet)
    printDiagnostic(text);
}

void Workbench::noteIfUntrained() const {
  if (!weights && std::ranges::any_of(schema().parameters, [](const auto &p) {
        return !p.frozen && !p.noise.empty();
      }))
    note("note: without --weights, the parameters have their random initial "
         "values");
}

void Workbench::warn(const std::string &text) {
  if (warnings.insert(text).second)
    printDiagnostic(text);
}

void addNeeds(Needs &needs, const Needs &more) {
  auto unite = [](std::vector<bool> &into, const std::vector<bool> &from) {
    into.resize(from.size());
    for (size_t i = 0; i < from.size(); ++i)
      into[i] = into[i] || from[i];
  };
  unite(needs.columns, more.columns);
  unite(needs.treeSlots, more.treeSlots);
  if (needs.uniqueParents.empty())
    needs.uniqueParents = more.uniqueParents;
}

} // namespace espalier::commands
