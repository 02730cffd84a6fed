// Finds parameters and entries by name, and makes the requests for programs.

#include "espalier/Model/Requests.h"

#include "espalier/Support/Text.h"

#include <algorithm>
#include <fmt/format.h>

namespace espalier {

static ProgramRequest requestOf(std::vector<int> entries, const char *lacking) {
  if (entries.empty())
    throw InvalidOption(std::string("the model has no ") + lacking);
  return {.entries = std::move(entries)};
}

std::vector<int> entriesOf(const Schema &schema, EntryDecl::Kind kind) {
  std::vector<int> entries;
  for (int e = 0; e < std::ssize(schema.entries); ++e)
    if (schema.entries[e].kind == kind)
      entries.push_back(e);
  return entries;
}

std::string modelLacks(std::string_view kind, std::string_view name,
                       const std::vector<std::string> &names) {
  return fmt::format("the model has no {} {}{}", kind, inQuotes(name),
                     names.empty() ? ""
                                   : "; expected " + listAlternatives(names));
}

int findParameter(const Schema &schema, std::string_view name) {
  std::vector<std::string> names;
  for (const ParameterDecl &parameter : schema.parameters) {
    if (parameter.name == name)
      return int(names.size());
    names.push_back(parameter.name);
  }
  throw InvalidOption(modelLacks("parameter", name, names));
}

int findEntry(const Schema &schema, std::string_view name) {
  std::vector<std::string> names;
  for (int e = 0; e < std::ssize(schema.entries); ++e)
    if (schema.entries[e].kind != EntryDecl::Kind::Metric &&
        names.emplace_back(schema.entries[e].name) == name)
      return e;
  throw InvalidOption(modelLacks("entry point", name, names));
}

ProgramRequest gradientRequest(const Schema &schema, int entry,
                               const std::vector<std::string> &freeze) {
  ProgramRequest request = {.entries = {entry}, .differentiate = entry};
  for (int p = 0; p < std::ssize(schema.parameters); ++p)
    if (!schema.parameters[p].frozen)
      request.parameters.push_back(p);
  for (const std::string &name : freeze)
    std::erase(request.parameters, findParameter(schema, name));
  return request;
}

ProgramRequest gradientRequest(const Schema &schema,
                               const std::vector<std::string> &freeze) {
  ProgramRequest loss =
      requestOf(entriesOf(schema, EntryDecl::Kind::Loss),
                "loss to differentiate; declare one with 'loss(...) { ... }'");
  return gradientRequest(schema, loss.entries[0], freeze);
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

std::vector<ProgramRequest> libraryRequests(const Schema &schema) {
  std::vector<ProgramRequest> requests;
  for (int e = 0; e < std::ssize(schema.entries); ++e) {
    const EntryDecl &entry = schema.entries[e];
    if (entry.kind == EntryDecl::Kind::Metric)
      continue;
    requests.push_back({.entries = {e}});
    if (!std::ranges::count(entry.types, ValueType::Kind::Real,
                            &ValueType::kind))
      continue;
    ProgramRequest request = gradientRequest(schema, e, {});
    if (!request.parameters.empty())
      requests.push_back(request);
    for (int c = 0; c < std::ssize(schema.columns); ++c)
      if (schema.columns[c].type.kind == ValueType::Kind::Real)
        request.inputs.push_back(c);
    if (!request.inputs.empty())
      requests.push_back(request);
  }
  return requests;
}

} // namespace espalier
