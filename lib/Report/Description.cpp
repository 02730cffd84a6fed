// A model's parameters and entry points, as `check` prints them.

#include "espalier/Report/Description.h"

#include "espalier/Support/JsonWriter.h"
#include "espalier/Support/Text.h"
#include "espalier/Training/Weights.h"

namespace espalier::report {

std::string titleOf(const EntryDecl &entry) {
  if (entry.kind == EntryDecl::Kind::Loss)
    return "loss";
  return (entry.kind == EntryDecl::Kind::Output ? "output " : "metric ") +
         entry.name;
}

/// A table's rows stay -1 until its vocabulary has texts.
static Shape knownShape(const Vocabularies &vocabularies,
                        const ParameterDecl &parameter) {
  Shape shape = parameter.shape;
  if (int v = parameter.tableVocabulary; v >= 0 && vocabularies[v].settled())
    shape[0] = vocabularies[v].size();
  return shape;
}

std::string checkAsText(const Schema &schema, const Vocabularies &vocabularies,
                        const DataSummary *data) {
  std::vector<std::vector<std::string>> rows;
  int64_t trained = 0;
  bool countsAll = true;
  for (const ParameterDecl &parameter : schema.parameters) {
    Shape shape = knownShape(vocabularies, parameter);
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
    text += (e == 0 ? "entry points: " : ", ") + titleOf(schema.entries[e]);
  return text + (schema.entries.empty() ? "" : "\n") +
         (data ? "\n" + data->toText() : "");
}

std::string checkAsJson(const Schema &schema, const Vocabularies &vocabularies,
                        const DataSummary *data) {
  JsonWriter json;
  json.beginObject().key("parameters").beginObject();
  for (const ParameterDecl &parameter : schema.parameters) {
    json.key(parameter.name).beginObject().key("shape").beginArray();
    for (int64_t size : knownShape(vocabularies, parameter))
      size < 0 ? json.null() : json.integer(size);
    json.endArray().key("frozen").boolean(parameter.frozen).endObject();
  }
  json.endObject().key("entries").beginArray();
  for (const EntryDecl &entry : schema.entries)
    json.string(titleOf(entry));
  json.endArray();
  if (data)
    json.key("data").raw(data->toJson());
  return json.endObject().takeLine();
}

} // namespace espalier::report
