// `inspect`: one example's tree, with its values, losses and gradient.

#include "Job.h"

#include "espalier/Report/Picture.h"
#include "espalier/Support/Files.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace espalier::commands {
namespace {

using namespace report;

constexpr int32_t mostNodesDrawn = 20'000;

struct Form {
  std::string_view extension;
  std::string (*write)(const Picture &);
  bool isDrawing;
};

constexpr Form forms[] = {{".txt", toText, false}, {".json", toJson, false},
                          {".html", toHtml, true}, {".htm", toHtml, true},
                          {".svg", toSvg, true},   {".dot", toDot, true},
                          {".gv", toDot, true}};

const Form &formOf(const Settings &settings, bool prints) {
  std::string extension =
      !prints         ? foldCase(
                            std::filesystem::path(settings.output).extension().string())
      : settings.json ? ".json"
                      : ".txt";
  const Form *form = std::ranges::find(forms, extension, &Form::extension);
  if (form == std::end(forms))
    throw UsageError("-o: cannot tell what to write from the name " +
                     inQuotes(settings.output) +
                     "; end it with .html, .svg, .dot, .json or .txt");
  return *form;
}

/// The data as they are in the files: with the fields that the loss does not
/// read, and the words that the model's vocabularies lack.
struct Original {
  Schema schema;
  Vocabularies vocabularies;
  Dataset data;
};

/// Nothing if the files cannot be read again, or not in full.
std::optional<Original> readOriginal(const Job &job, Needs needs,
                                     const Dataset &bound) {
  const Settings &settings = job.settings;
  for (const auto *paths : {&job.invocation.data, &settings.read.attach})
    for (const std::string &path : *paths)
      if (std::error_code ignored;
          path == "-" || std::filesystem::is_other(path, ignored))
        return std::nullopt;

  Original original = {job.schema};
  for (VocabularyDecl &vocabulary : original.schema.vocabularies)
    if (vocabulary.kind != VocabularyDecl::Kind::Closed)
      vocabulary = {vocabulary.name};
  for (ConstructorDecl &constructor : original.schema.constructors)
    for (FieldDecl &field : constructor.fields)
      if (field.column >= 0 && !needs.columns[field.column])
        field.arity = FieldDecl::Arity::Optional;
  for (size_t c = 0; c < needs.columns.size(); ++c)
    if (!original.schema.columns[c].perExample)
      needs.columns[c] = true;
  original.vocabularies = makeVocabularies(original.schema);
  try {
    ReadReport report;
    original.data = readDataset(original.schema, needs, job.invocation.data,
                                settings.read, original.vocabularies, report);
  } catch (const Error &) {
    return std::nullopt;
  }
  if (original.data.treeBegin != bound.treeBegin ||
      original.data.constructor != bound.constructor)
    return std::nullopt;
  return original;
}

/// The parameter that is named or else, of those whose gradient most inner
/// nodes add to, the largest: the weight that the recursion shares.
const Inspection::Credit *chooseCredit(const Model &model,
                                       const Outline &outline,
                                       const Inspection &numbers, int named) {
  std::vector<bool> isInner(outline.size());
  for (const Outline::Edge &edge : outline.edges())
    if (edge.parent >= 0)
      isInner[edge.parent] = true;
  auto rank = [&](const Inspection::Credit &credit) {
    int32_t nodes = 0;
    for (int32_t node = 0; node < outline.size(); ++node)
      nodes += isInner[node] && credit.sizes[node] != 0;
    return std::tuple(credit.parameter == named, nodes,
                      model.parameters.values(credit.parameter).size());
  };
  auto best = std::ranges::max_element(numbers.credits, {}, rank);
  return best == numbers.credits.end() ? nullptr : &*best;
}

int namedParameter(const Schema &schema, const std::string &name) {
  if (name.empty())
    return -1;
  int p = findParameter(schema, name);
  if (schema.parameters[p].frozen)
    throw InvalidOption("--param: " + name +
                        " is frozen, so it has no gradient");
  return p;
}

int32_t chosenExample(const Job &job, const Dataset &data, const Form &form) {
  int64_t number = job.settings.example;
  if (number > data.numExamples)
    throw Error("error: there is no example " + std::to_string(number) +
                ": the data has " + counted(data.numExamples, "example"));
  auto example = int32_t(number - 1);
  int32_t size = nodesOf(job.schema, data, example).size();
  if (size == 0)
    throw Error(placeOf(data, example) +
                ": error: this example has no tree to draw");
  if (form.isDrawing && size > mostNodesDrawn)
    throw Error(placeOf(data, example) + ": error: this example has " +
                counted(size, "node") + ", and a drawing holds at most " +
                std::to_string(mostNodesDrawn) +
                "; leave -o out to print it as text");
  return example;
}

bool isFinite(const Inspection &numbers) {
  return std::isfinite(numbers.loss) &&
         std::ranges::all_of(numbers.credits, [](const auto &credit) {
           return std::isfinite(credit.total);
         });
}

} // namespace

int runInspect(const Job &job) {
  const Settings &settings = job.settings;
  const Schema &schema = job.schema;
  bool prints = settings.output.empty() || settings.output == "-";
  const Form &form = formOf(settings, prints);
  std::vector<int> parameters = gradientRequest(schema, {}).parameters;
  int named = namedParameter(schema, settings.parameter);

  Needs needs = needsOfInspection(job.session.module());
  Dataset data =
      job.session.readFiles(settings, job.invocation.data, needs).data;
  if (!prints)
    job.session.checkOutput(settings.output);
  int32_t example = chosenExample(job, data, form);
  std::shared_ptr<Model> model = job.session.state().reading().model;
  job.session.warnIfUntrained(model->untrained.names());
  Inspection numbers = inspectExample(*model, data, example, parameters);
  for (int p : numbers.leftOut)
    printDiagnostic("warning: the contributions to " +
                    schema.parameters[p].name +
                    " are left out: a copy of it for each node is too large");

  std::optional<Original> original = readOriginal(job, needs, data);
  Outline outline = original
                        ? Outline(original->schema, original->vocabularies,
                                  original->data, example)
                        : Outline(schema, model->vocabularies, data, example);
  std::string text =
      form.write({schema, outline, numbers, placeOf(data, example),
                  chooseCredit(*model, outline, numbers, named)});
  if (prints)
    printResult(text);
  else
    writeFileAtomically(settings.output, text);

  if (!isFinite(numbers))
    printDiagnostic(
        placeOf(data, example) +
        ": warning: the loss or its gradient is not finite" +
        explainFault(*model, gradientRequest(schema, {}), data, example, {}));
  return 0;
}

} // namespace espalier::commands
