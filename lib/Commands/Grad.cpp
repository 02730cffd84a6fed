// `grad`: the loss and its gradient, by input and by node, and its check.

#include "Console.h"
#include "Json.h"
#include "Work.h"

#include <algorithm>
#include <cmath>

namespace espalier::commands {
namespace {

/// Without `--json`, a larger tensor is only summarised.
constexpr int64_t mostShown = 12;
constexpr size_t mostElementsReported = 5;

/// One tensor of the results. Without values, a field that is absent.
struct Value {
  const std::byte *reals = nullptr;
  Shape shape;
};

/// A field of `--wrt`, with its places among the request's inputs.
struct Input {
  std::string name;
  std::vector<size_t> places;
};

std::vector<Input> requestInputs(const Schema &schema,
                                 const std::vector<std::string> &names,
                                 ProgramRequest &request) {
  std::vector<Input> inputs;
  for (const std::string &name : names) {
    if (std::ranges::count(inputs, name, &Input::name))
      continue;
    inputs.push_back({name});
    for (int column : findInputs(schema, name)) {
      size_t place =
          std::ranges::find(request.inputs, column) - request.inputs.begin();
      if (place == request.inputs.size())
        request.inputs.push_back(column);
      inputs.back().places.push_back(place);
    }
  }
  return inputs;
}

class GradientPrinter {
public:
  GradientPrinter(const Model &model, const Dataset &data,
                  const ProgramRequest &request, const LossGradient &gradient,
                  std::span<const Input> inputs)
      : model(model), schema(model.schema), data(data), request(request),
        gradient(gradient), inputs(inputs) {}

  /// Leaves the object open.
  void printJson(Json &json) const;
  void printText() const;

private:
  using Lookup = std::function<Value(int32_t nodeOrExample)>;

  const std::string &nameOf(size_t k) const {
    return schema.parameters[request.parameters[k]].name;
  }
  Value parameter(size_t k) const {
    return {gradient.parameters[k].at(),
            model.parameters.shape(request.parameters[k])};
  }
  bool perExample(const Input &input) const {
    return schema.columns[request.inputs[input.places[0]]].perExample;
  }
  Lookup lookUp(const Input &input) const;
  Lookup lookUpContributions(size_t k) const;

  void write(Json &json, const Value &value) const;
  void writeExamples(Json &json, const Lookup &lookup, bool perExample) const;
  std::string describe(const Value &value) const;
  std::string describeExamples(const Lookup &lookup, bool perExample) const;

  const Model &model;
  const Schema &schema;
  const Dataset &data;
  const ProgramRequest &request;
  const LossGradient &gradient;
  std::span<const Input> inputs;
};

GradientPrinter::Lookup GradientPrinter::lookUp(const Input &input) const {
  return [&](int32_t owner) -> Value {
    for (size_t place : input.places) {
      int column = request.inputs[place];
      const Shape &shape = schema.columns[column].type.shape;
      if (data.columns[column].entry[owner] != 0)
        return {gradient.inputs[place].at(owner * elementsOf(shape)), shape};
    }
    return {};
  };
}

GradientPrinter::Lookup GradientPrinter::lookUpContributions(size_t k) const {
  return [this, k](int32_t node) -> Value {
    return {gradient.contributions[k].at(node * gradient.parameters[k].size()),
            parameter(k).shape};
  };
}

void GradientPrinter::write(Json &json, const Value &value) const {
  if (value.reals)
    json.tensor(value.reals, schema.precision, value.shape);
  else
    json.null();
}

void GradientPrinter::writeExamples(Json &json, const Lookup &lookup,
                                    bool perExample) const {
  json.beginArray();
  for (int32_t example = 0; example < data.numExamples; ++example) {
    if (perExample) {
      write(json, lookup(example));
      continue;
    }
    auto [begin, end] = nodesOf(schema, data, example);
    json.beginArray();
    for (int32_t node = begin; node < end; ++node)
      write(json, lookup(node));
    printResult(json.endArray().take());
  }
  json.endArray();
}

void GradientPrinter::printJson(Json &json) const {
  json.beginObject().key("loss").real(gradient.loss);
  json.key("gradients").beginObject();
  for (size_t k = 0; k < request.parameters.size(); ++k)
    write(json.key(nameOf(k)), parameter(k));
  json.endObject();
  if (!inputs.empty()) {
    json.key("inputs").beginObject();
    for (const Input &input : inputs)
      writeExamples(json.key(input.name), lookUp(input), perExample(input));
    json.endObject();
  }
  if (request.byNode) {
    json.key("contributions").beginObject();
    for (size_t k = 0; k < request.parameters.size(); ++k)
      writeExamples(json.key(nameOf(k)), lookUpContributions(k), false);
    json.endObject();
  }
}

std::string GradientPrinter::describe(const Value &value) const {
  int64_t size = elementsOf(value.shape);
  std::string list;
  double squares = 0, largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    double element = loadReal(value.reals, schema.precision, i);
    squares += element * element;
    largest = std::max(largest, std::abs(element));
    if (size <= mostShown)
      list += (i == 0 ? "" : ", ") + rounded(element);
  }
  if (size > mostShown)
    return "norm " + rounded(std::sqrt(squares)) + ", largest " +
           rounded(largest);
  return value.shape.empty() ? list : "[" + list + "]";
}

std::string GradientPrinter::describeExamples(const Lookup &lookup,
                                              bool perExample) const {
  std::vector<std::vector<std::string>> rows;
  for (int32_t example = 0; example < data.numExamples; ++example) {
    auto [begin, end] = perExample ? NodeRange{example, example + 1}
                                   : nodesOf(schema, data, example);
    for (int32_t owner = begin; owner < end; ++owner) {
      Value value = lookup(owner);
      if (!value.reals)
        continue;
      rows.push_back({"", placeOf(data, example), describe(value)});
      if (!perExample)
        rows.back().insert(rows.back().end() - 1,
                           {"node " + std::to_string(owner - begin),
                            schema.constructors[data.constructor[owner]].name});
    }
  }
  return tabulate(rows);
}

void GradientPrinter::printText() const {
  std::vector<std::vector<std::string>> rows;
  rows.reserve(request.parameters.size());
  for (size_t k = 0; k < request.parameters.size(); ++k)
    rows.push_back(
        {"", nameOf(k), typeName(parameter(k).shape), describe(parameter(k))});
  printResult("loss " + rounded(gradient.loss, 9) + "\n" +
              (rows.empty() ? "" : "gradients\n") + tabulate(rows));
  for (const Input &input : inputs)
    printResult("gradient with respect to " + input.name + "\n" +
                describeExamples(lookUp(input), perExample(input)));
  for (size_t k = 0; k < gradient.contributions.size(); ++k)
    printResult("contributions to " + nameOf(k) + "\n" +
                describeExamples(lookUpContributions(k), false));
}

bool allPassed(std::span<const GradientCheck> checks) {
  return std::ranges::all_of(
      checks, [](const auto &check) { return check.failures.empty(); });
}

void writeChecks(Json &json, std::span<const GradientCheck> checks) {
  json.beginObject().key("passed").boolean(allPassed(checks));
  json.key("tensors").beginArray();
  for (const GradientCheck &check : checks) {
    json.beginObject().key("name").string(check.name);
    json.key("checked").integer(check.checked);
    json.key("kinks").integer(std::ssize(check.kinks));
    json.key("failures").integer(std::ssize(check.failures));
    json.key("worst_error").real(check.worstError).endObject();
  }
  json.endArray().endObject();
}

std::string describeChecks(std::span<const GradientCheck> checks) {
  std::vector<std::vector<std::string>> rows;
  for (const GradientCheck &check : checks) {
    rows.push_back({"", check.name, check.failures.empty() ? "ok" : "FAILED",
                    std::to_string(check.checked) + " of " +
                        counted(check.size, "element"),
                    "worst error " + rounded(check.worstError, 2)});
    if (!check.kinks.empty())
      rows.back().push_back(counted(std::ssize(check.kinks), "kink") +
                            " skipped");
  }
  return "check against central differences\n" + tabulate(rows);
}

void reportElements(std::span<const GradientCheck::Element> elements,
                    const std::string &severity, const char *verdict) {
  for (const auto &element :
       elements.first(std::min(elements.size(), mostElementsReported)))
    printDiagnostic(severity + ": the gradient of " + element.name + " is " +
                    rounded(element.analytic, 9) +
                    ", but central differences give " +
                    rounded(element.numeric, 9) + verdict);
}

} // namespace

GradientOptions planGradient(const Workbench &bench) {
  const Settings &settings = bench.settings;
  const Schema &schema = bench.schema();
  GradientOptions options = {gradientRequest(schema, {}),
                             settings.training.reduction, bench.batch()};
  ProgramRequest &request = options.request;
  request.byNode = settings.byNode;
  if (request.byNode &&
      std::ranges::none_of(
          std::span(schema.arguments).first(schema.numLossArguments),
          [](const FieldDecl &argument) { return argument.tree >= 0; }))
    throw InvalidOption("--by-node credits the gradient to a tree's nodes, but "
                        "the loss takes no tree; leave the flag out");
  requestInputs(schema, settings.wrt, request);
  return options;
}

int runGrad(Workbench &bench) {
  GradientOptions options = planGradient(bench);
  Dataset data =
      bench.read(bench.invocation.data, needsOf(*bench.module, options));
  return printGradient(bench, *bench.makeModel(), data, options);
}

int printGradient(const Workbench &bench, Model &model, const Dataset &data,
                  GradientOptions options) {
  const Settings &settings = bench.settings;
  ProgramRequest &request = options.request;
  std::vector<Input> inputs =
      requestInputs(model.schema, settings.wrt, request);
  ThreadPool pool(settings.threads);
  LossGradient gradient = differentiate(model, data, options, pool);
  std::vector<GradientCheck> checks;
  if (settings.check)
    checks = checkGradient(model, data, options, gradient,
                           settings.training.seed, pool);

  GradientPrinter printer(model, data, request, gradient, inputs);
  if (settings.json) {
    Json json;
    printer.printJson(json);
    if (settings.check)
      writeChecks(json.key("check"), checks);
    printResult(json.endObject().takeLine());
  } else {
    printer.printText();
    if (settings.check)
      printResult(describeChecks(checks));
  }
  for (const GradientCheck &check : checks) {
    reportElements(check.kinks, "note", "; skipped, as it is at a kink");
    reportElements(check.failures, bench.invocation.model + ": error", "");
  }
  return allPassed(checks) ? 0 : 1;
}

} // namespace espalier::commands
