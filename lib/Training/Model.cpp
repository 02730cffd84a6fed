// Looks things up in a schema by the names that users give.

#include "espalier/Training/Model.h"

#include "espalier/Support/Text.h"
#include "espalier/Training/Options.h"

namespace espalier {
namespace {

std::vector<int64_t> sizesOf(const Vocabularies &vocabularies) {
  std::vector<int64_t> sizes;
  for (const Vocabulary &vocabulary : vocabularies)
    sizes.push_back(vocabulary.size());
  return sizes;
}

ProgramRequest requestOf(std::vector<int> entries, const char *lacking) {
  if (entries.empty())
    throw InvalidOption(std::string("the model has no ") + lacking);
  return {.entries = std::move(entries)};
}

} // namespace

Model::Model(Module &module, Vocabularies settled)
    : module(module), schema(module.schema()), vocabularies(std::move(settled)),
      parameters(schema, sizesOf(vocabularies)) {}

std::vector<int> entriesOf(const Schema &schema, EntryDecl::Kind kind) {
  std::vector<int> entries;
  for (int e = 0; e < std::ssize(schema.entries); ++e)
    if (schema.entries[e].kind == kind)
      entries.push_back(e);
  return entries;
}

int findParameter(const Schema &schema, std::string_view name) {
  std::vector<std::string> names;
  for (const ParameterDecl &parameter : schema.parameters) {
    if (parameter.name == name)
      return int(names.size());
    names.push_back(parameter.name);
  }
  throw InvalidOption(
      "the model has no parameter " + inQuotes(name) +
      (names.empty() ? "" : "; expected " + listAlternatives(names)));
}

ProgramRequest gradientRequest(const Schema &schema,
                               const std::vector<std::string> &freeze) {
  ProgramRequest request =
      requestOf(entriesOf(schema, EntryDecl::Kind::Loss),
                "loss to differentiate; declare one with 'loss(...) { ... }'");
  request.differentiate = request.entries[0];
  for (int p = 0; p < std::ssize(schema.parameters); ++p)
    if (!schema.parameters[p].frozen)
      request.parameters.push_back(p);
  for (const std::string &name : freeze)
    std::erase(request.parameters, findParameter(schema, name));
  return request;
}

ProgramRequest evaluationRequest(const Schema &schema) {
  std::vector<int> entries = entriesOf(schema, EntryDecl::Kind::Loss);
  for (int metric : entriesOf(schema, EntryDecl::Kind::Metric))
    entries.push_back(metric);
  return requestOf(std::move(entries), "loss and no metric to evaluate");
}

ProgramRequest predictionRequest(const Schema &schema) {
  return requestOf(
      entriesOf(schema, EntryDecl::Kind::Output),
      "output to predict; declare one with 'output NAME(...) { ... }'");
}

std::string placeOf(const Dataset &data, int32_t example) {
  const Dataset::Origin &origin = data.origins[example];
  return printable(data.files[origin.file]) + ":" + std::to_string(origin.line);
}

} // namespace espalier
