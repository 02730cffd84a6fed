// `check`: the model's parameters, and the data as the model sees it.

#include "Console.h"
#include "Json.h"
#include "Workbench.h"

#include <algorithm>
#include <numeric>

namespace espalier::commands {
namespace {

std::string nameOf(const EntryDecl &entry) {
  if (entry.kind == EntryDecl::Kind::Loss)
    return "loss";
  return (entry.kind == EntryDecl::Kind::Output ? "output " : "metric ") +
         entry.name;
}

/// The needed columns that no node or example of the data has at all, found by
/// reading it as if every data field were optional.
std::vector<int> findAbsentColumns(Workbench &bench, const Needs &needs) {
  Schema lenient = bench.schema();
  auto relax = [](std::vector<FieldDecl> &fields) {
    for (FieldDecl &field : fields)
      if (field.column >= 0 && !field.fallback)
        field.arity = FieldDecl::Arity::Optional;
  };
  relax(lenient.arguments);
  for (ConstructorDecl &constructor : lenient.constructors)
    relax(constructor.fields);

  Vocabularies vocabularies = bench.vocabularies;
  Dataset data;
  try {
    data = readDataset(lenient, needs, bench.invocation.data,
                       bench.settings.read, vocabularies, bench.report);
  } catch (const Error &) {
    return {};
  }
  std::vector<int> absent;
  for (int c = 0; c < std::ssize(data.columns); ++c)
    if (needs.columns[c] &&
        std::ranges::all_of(data.columns[c].entry, std::logical_not()))
      absent.push_back(c);
  return absent;
}

bool isRequired(const Schema &schema, int column) {
  auto required = [&](const FieldDecl &field) {
    return field.column == column && field.arity == FieldDecl::Arity::One;
  };
  return std::ranges::any_of(schema.arguments, required) ||
         std::ranges::any_of(schema.constructors, [&](const auto &decl) {
           return std::ranges::any_of(decl.fields, required);
         });
}

/// Data without labels is good data for the outputs. A field that is wrong, or
/// missing only here and there, is an error.
Dataset readForEntries(Workbench &bench) {
  const Schema &schema = bench.schema();
  const std::vector<std::string> &paths = bench.invocation.data;
  if (schema.entries.empty())
    return bench.read(paths, needEverything(schema));
  std::vector<int> entries(schema.entries.size());
  std::iota(entries.begin(), entries.end(), 0);
  const Needs &all = bench.module->program({.entries = entries}).needs;
  try {
    return bench.read(paths, all);
  } catch (const Error &) {
    std::vector<int> absent = findAbsentColumns(bench, all);
    std::erase_if(absent, [&](int c) { return !isRequired(schema, c); });
    if (absent.empty())
      throw;
    Needs served;
    std::vector<std::string> warnings;
    for (int entry : entries) {
      const Needs &needs = bench.module->program({.entries = {entry}}).needs;
      auto lacking =
          std::ranges::find_if(absent, [&](int c) { return needs.columns[c]; });
      if (lacking == absent.end())
        addNeeds(served, needs);
      else
        warnings.push_back("warning: the data cannot serve the " +
                           nameOf(schema.entries[entry]) + ": it has no '" +
                           schema.columns[*lacking].name + "'");
    }
    if (warnings.size() == entries.size())
      throw;
    Dataset data = bench.read(paths, served);
    for (const std::string &warning : warnings)
      bench.warn(warning);
    return data;
  }
}

/// A table's rows stay -1 until its vocabulary has texts.
Shape knownShape(const Workbench &bench, const ParameterDecl &parameter) {
  Shape shape = parameter.shape;
  if (int v = parameter.tableVocabulary;
      v >= 0 && bench.vocabularies[v].settled())
    shape[0] = bench.vocabularies[v].size();
  return shape;
}

std::string describeModel(const Workbench &bench) {
  const Schema &schema = bench.schema();
  std::vector<std::vector<std::string>> rows;
  int64_t trained = 0;
  bool countsAll = true;
  for (const ParameterDecl &parameter : schema.parameters) {
    Shape shape = knownShape(bench, parameter);
    std::string type = typeName(shape), size;
    if (int64_t elements = elementsOf(shape); elements >= 0) {
      size = std::to_string(elements);
      trained += parameter.frozen ? 0 : elements;
    } else {
      const std::string &rowName =
          schema.vocabularies[parameter.tableVocabulary].name;
      type.replace(type.find("-1"), 2, rowName);
      size = std::to_string(-elements) + " for each " + rowName;
      countsAll &= parameter.frozen;
    }
    rows.push_back(
        {parameter.frozen ? "frozen" : "param", parameter.name, type, size});
  }
  std::string text = tabulate(rows) + counted(trained, "trained weight") +
                     (countsAll ? "" : " besides the tables") + ", in " +
                     (schema.precision == Precision::F32 ? "f32" : "f64") +
                     "\n";
  for (size_t e = 0; e < schema.entries.size(); ++e)
    text += (e == 0 ? "entry points: " : ", ") + nameOf(schema.entries[e]);
  return schema.entries.empty() ? text : text + "\n";
}

std::string toJson(const Workbench &bench,
                   const std::optional<DataSummary> &summary) {
  const Schema &schema = bench.schema();
  Json json;
  json.beginObject().key("parameters").beginObject();
  for (const ParameterDecl &parameter : schema.parameters) {
    json.key(parameter.name).beginObject().key("shape").beginArray();
    for (int64_t size : knownShape(bench, parameter))
      size < 0 ? json.null() : json.integer(size);
    json.endArray().key("frozen").boolean(parameter.frozen).endObject();
  }
  json.endObject().key("entries").beginArray();
  for (const EntryDecl &entry : schema.entries)
    json.string(nameOf(entry));
  json.endArray();
  if (summary)
    json.key("data").raw(summary->toJson());
  return json.endObject().takeLine();
}

} // namespace

int runCheck(Workbench &bench) {
  std::optional<DataSummary> summary;
  if (!bench.invocation.data.empty()) {
    Dataset data = readForEntries(bench);
    summary = summarize(bench.schema(), data, bench.vocabularies, bench.report);
  }
  if (bench.weights || (summary && !bench.settings.vectors.empty()))
    bench.makeModel();

  if (bench.settings.json)
    printResult(toJson(bench, summary));
  else
    printResult(describeModel(bench) +
                (summary ? "\n" + summary->toText() : ""));
  return 0;
}

} // namespace espalier::commands
