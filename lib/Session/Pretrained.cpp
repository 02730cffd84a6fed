// Finds the vocabulary that a file of texts or of vectors is for, and reads it.

#include "Pretrained.h"

#include "espalier/Data/Vectors.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <fmt/format.h>

namespace espalier {
namespace {

/// A shape does not say which vocabulary a fixed dimension came from.
const Vocabulary &vocabularyOfRows(const Model &model, int p) {
  const ParameterDecl &decl = model.schema.parameters[p];
  std::vector<const Vocabulary *> fitting;
  for (int v = 0; const Vocabulary &vocabulary : model.vocabularies)
    if (decl.tableVocabulary >= 0
            ? v++ == decl.tableVocabulary
            : !decl.shape.empty() && vocabulary.decl().size == decl.shape[0])
      fitting.push_back(&vocabulary);
  if (fitting.size() != 1)
    throw InvalidOption(fmt::format(
        "--vectors: {} is {}, and {} has a text for each of its rows",
        decl.name, typeName(model.parameters.shape(p)),
        fitting.empty() ? "no vocabulary" : "more than one vocabulary"));
  if (!fitting[0]->settled())
    throw InvalidOption("--vectors: " + fitting[0]->decl().name +
                        " has no texts yet; give data, --vocab or --weights");
  return *fitting[0];
}

} // namespace

Vocabularies readVocabularies(const Schema &schema,
                              std::span<const Assignment> files,
                              const std::string &encoding) {
  Vocabularies vocabularies = makeVocabularies(schema);
  for (const auto &[name, file] : files) {
    std::vector<std::string> names;
    Vocabulary *chosen = nullptr;
    for (Vocabulary &vocabulary : vocabularies)
      if (!vocabulary.closed() &&
          names.emplace_back(vocabulary.decl().name) == name)
        chosen = &vocabulary;
    if (!chosen)
      throw InvalidOption("--vocab: " +
                          modelLacks("open or sized vocabulary", name, names));
    readVocabularyFile(file, *chosen, encoding);
  }
  return vocabularies;
}

void loadVectors(Model &model, std::span<const Assignment> files,
                 Observer *observer) {
  for (const auto &[name, file] : files) {
    int p = findParameter(model.schema, name);
    const Vocabulary &vocabulary = vocabularyOfRows(model, p);
    VectorCoverage coverage =
        readVectors(file, vocabulary, model.parameters.rowSize(p),
                    model.schema.precision, model.parameters.edit(p).at());
    double share =
        double(coverage.found) / double(std::max<int64_t>(coverage.texts, 1));
    if (observer)
      observer->note(
          fmt::format("{}: vectors for {} of {} of {} ({}%)", printable(file),
                      coverage.found, counted(coverage.texts, "text"),
                      vocabulary.decl().name, rounded(100 * share, 3)));
  }
}

} // namespace espalier
