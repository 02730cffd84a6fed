// The C API's data: from files, from text and from flat arrays.

#include "CallOptions.h"
#include "Commands/Console.h"
#include "espalier/Bindings/Handles.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <filesystem>

using namespace espalier;
using namespace espalier::bindings;
using commands::Command;
using Claim = LoadedModel::Claim;

namespace {

using Source = std::function<Dataset(const Needs &, const ReadOptions &,
                                     Vocabularies &, ReadReport &)>;

Command commandNamed(const std::optional<std::string> &name) {
  if (!name)
    return Command::Check;
  if (name == "train")
    return Command::Train;
  if (name == "eval")
    return Command::Eval;
  if (name == "grad")
    return Command::Grad;
  if (name != "predict")
    refuse("for: expected train, eval, predict or grad, found " +
           inQuotes(*name));
  return Command::Predict;
}

/// Nothing, for all that the data has.
std::optional<ProgramRequest> requestOf(const Schema &schema, Command command,
                                        const commands::Settings &settings) {
  if (command == Command::Train)
    return gradientRequest(schema, settings.training.freeze);
  if (command == Command::Eval)
    return evaluationRequest(schema);
  if (command == Command::Predict)
    return predictionRequest(schema);
  if (command == Command::Grad && settings.wrt.empty() && !settings.byNode)
    return gradientRequest(schema, {});
  return std::nullopt;
}

/// Whether it decides which fields the command needs, or their texts.
bool bearsOnData(const commands::Flag &flag) {
  return decidesReading(flag) ||
         isOneOf(flag, {"freeze", "resume", "output", "wrt", "by_node"});
}

/// Only where every text of the data would have had a number is that known.
std::vector<int> outgrownBy(const ReadReport &report,
                            const Vocabularies &vocabularies) {
  std::vector<int> outgrown;
  for (int v = 0; v < std::ssize(vocabularies); ++v) {
    const Vocabulary &vocabulary = vocabularies[v];
    bool isFull = vocabulary.decl().kind != VocabularyDecl::Kind::Open &&
                  std::ssize(vocabulary.texts()) == vocabulary.size();
    if (!isFull && vocabulary.decl().minCount <= 1 &&
        std::ranges::any_of(
            report.words[v].commonestUnknown,
            [&](const std::string &text) { return !vocabulary.find(text); }))
      outgrown.push_back(v);
  }
  return outgrown;
}

/// A read from a pipe or a terminal may wait for the child of a fork.
bool mayBlock(const std::string &path) {
  std::error_code ignored;
  return path == "-" || std::filesystem::is_other(path, ignored);
}

espalier_data *readFrom(const espalier_model &model, const char *const *options,
                        const Source &source) {
  LoadedModel &loaded = *model.loaded;
  const Schema &schema = loaded.schema();
  std::vector<std::string> flags = textsOf(options);
  Command command = commandNamed(takeOption(flags, "for"));
  std::optional<std::string> count = takeOption(flags, "examples");
  Claim claim = command == Command::Check || command == Command::Train
                    ? Claim::Read
                    : Claim::Evaluation;
  if (std::optional<std::string> settle = takeOption(flags, "settle"))
    claim = *settle == "false" ? Claim::Evaluation : Claim::Training;
  commands::Invocation call = loaded.invocation(command, flags);
  refuseUnused(flags, std::not_fn(bearsOnData),
               "give it to the call that uses the data");
  commands::Settings settings = loaded.settings(call);
  std::optional<ProgramRequest> request = requestOf(schema, command, settings);
  ReadReport report;
  Examples examples = loaded.read(call, claim, [&](Vocabularies &vocabularies) {
    auto reader = [&](const Needs &needs) {
      return source(needs, settings.read, vocabularies, report);
    };
    Examples read =
        request ? Examples::read(
                      schema, loaded.module().program(*request).needs, reader)
                : Examples::readAvailable(schema, reader);
    if (count && *count != std::to_string(read.data.numExamples))
      throw Error("error: expected " + printable(*count) +
                  " examples, but the data holds " +
                  std::to_string(read.data.numExamples));
    read.outgrown = outgrownBy(report, vocabularies);
    return read;
  });
  commands::printDiagnostic(warningsOf(report));
  return new espalier_data{model.loaded,
                           std::make_shared<Examples>(std::move(examples))};
}

} // namespace

espalier_status espalier_read_files(espalier_model *model,
                                    const char *const *paths, size_t count,
                                    const char *const *options,
                                    espalier_data **data) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_data *&out = cleared(data, "data");
    std::vector<std::string> files;
    for (const char *path : givenArray(paths, int64_t(count), "paths"))
      files.emplace_back(given(path, "a path"));
    out = readFrom(*model, options, [&](const Needs &needs, auto &...rest) {
      std::optional<ForkWindow> window;
      if (std::ranges::any_of(files, mayBlock))
        window.emplace();
      return readDataset(loaded.schema(), needs, files, rest...);
    });
  });
}

espalier_status espalier_read_text(espalier_model *model, const char *text,
                                   size_t bytes, const char *name,
                                   const char *const *options,
                                   espalier_data **data) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_data *&out = cleared(data, "data");
    std::string_view contents(given(text, "text"), bytes);
    out = readFrom(*model, options, [&](const Needs &needs, auto &...rest) {
      return readDatasetFromText(loaded.schema(), needs, contents,
                                 name ? name : "<text>", rest...);
    });
  });
}

espalier_status espalier_read_arrays(espalier_model *model,
                                     const espalier_arrays *arrays,
                                     espalier_data **data) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_data *&out = cleared(data, "data");
    Examples examples =
        loaded.read({}, Claim::Read, [&](Vocabularies &vocabularies) {
          return Examples::fromArrays(loaded.schema(), *given(arrays, "arrays"),
                                      vocabularies);
        });
    out = new espalier_data{model->loaded,
                            std::make_shared<Examples>(std::move(examples))};
  });
}

espalier_status espalier_data_select(const espalier_data *data,
                                     const int64_t *examples, size_t count,
                                     espalier_data **selection) {
  return guardHandle(data, "data", [&](LoadedModel &) {
    espalier_data *&out = cleared(selection, "selection");
    out = new espalier_data{
        data->loaded, std::make_shared<Examples>(data->examples->select(
                          givenArray(examples, int64_t(count), "examples")))};
  });
}

int64_t espalier_data_size(const espalier_data *data) {
  return data ? data->examples->data.numExamples : 0;
}

void espalier_data_free(espalier_data *data) { dispose(data); }
