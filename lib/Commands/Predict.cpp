// `predict`: a line of JSON with the outputs of each example.

#include "Console.h"
#include "Json.h"
#include "Work.h"

namespace espalier::commands {
namespace {

/// Writes one row of an output, taking its values in order.
struct RowWriter {
  const Model &model;
  const Context &context;
  const ResultDecl &result;
  int32_t row;
  Json &json;
  size_t next = 0;

  void write(const ResultFormat &format) {
    if (!format.tuple) {
      writeValue(model.schema.entries[result.entry].types[next],
                 result.values[next]);
      ++next;
      return;
    }
    json.beginArray();
    for (const ResultFormat &part : format.parts)
      write(part);
    json.endArray();
  }

  void writeValue(const ValueType &type, int buffer) {
    if (type.kind == ValueType::Kind::Real) {
      json.tensor(context.address(buffer, row), model.schema.precision,
                  type.shape);
      return;
    }
    int64_t value = context.integer(buffer, row, type.kind);
    if (type.kind == ValueType::Kind::Bool)
      json.boolean(value != 0);
    else if (type.kind == ValueType::Kind::Vocabulary)
      json.string(model.vocabularies[type.vocabulary].text(value));
    else
      json.integer(value);
  }
};

std::string describeExample(const Model &model, const Program &program,
                            Context &context, int32_t example,
                            RawTensors *tensors) {
  Json json(tensors);
  json.beginObject();
  for (int r = 0; r < std::ssize(program.results); ++r) {
    const ResultDecl &result = program.results[r];
    const EntryDecl &entry = model.schema.entries[result.entry];
    bool isList = entry.over != EntryDecl::Over::Example;
    json.key(entry.name);
    if (isList)
      json.beginArray();
    for (int32_t row : context.resultRows(r, example))
      RowWriter{model, context, result, row, json}.write(entry.format);
    if (isList)
      json.endArray();
  }
  return json.endObject().takeLine();
}

} // namespace

void printPredictions(const Model &model, Executor &executor,
                      const Dataset &data, int64_t batchSize) {
  RawTensors *tensors = Capture::rawTensors();
  forEachBatch(data, batchSize, [&](std::span<const int32_t> batch) {
    std::vector<std::string> lines(batch.size());
    executor.run(data, batch, {}, [&](const Chunk &chunk) {
      for (int32_t row = 0; row < std::ssize(chunk.places); ++row)
        lines[chunk.places[row]] = describeExample(
            model, executor.bound().program, chunk.context, row, tensors);
    });
    std::string text;
    for (const std::string &line : lines)
      text += line;
    printResult(text);
  });
}

int runPredict(Workbench &bench) {
  ProgramRequest request = predictionRequest(bench.schema());
  const Program &program = bench.module->program(request);
  Dataset data = bench.read(bench.invocation.data, program.needs);
  std::unique_ptr<Model> model = bench.makeModel();
  bench.noteIfUntrained();
  ThreadPool pool(bench.settings.threads);
  Executor executor(*bench.module, request, model->parameters, pool);
  printPredictions(*model, executor, data, bench.batch());
  return 0;
}

} // namespace espalier::commands
