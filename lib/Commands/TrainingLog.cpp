// Writes a line for each step and each epoch, as it happens.

#include "TrainingLog.h"

#include "espalier/Support/Text.h"

#include <cerrno>
#include <charconv>
#include <cstring>
#include <filesystem>

namespace espalier::commands {
namespace {

/// Whether the line begins with this key and a number no greater than `last`.
bool isUpTo(std::string_view line, const std::string &key, int64_t last) {
  std::string start = "{\"" + key + "\": ";
  if (!line.starts_with(start))
    return false;
  int64_t number = INT64_MAX;
  std::from_chars(line.data() + start.size(), line.data() + line.size(),
                  number);
  return number <= last;
}

/// Drops whatever follows the last line that `progress` covers.
void trim(const std::string &path, const Progress &progress) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored))
    return;
  std::ifstream earlier(path);
  uintmax_t kept = 0;
  for (std::string line; std::getline(earlier, line) && !earlier.eof();) {
    if (!isUpTo(line, "step", progress.steps) &&
        !isUpTo(line, "epoch", progress.epochs))
      break;
    kept += line.size() + 1;
  }
  std::filesystem::resize_file(path, kept, ignored);
}

} // namespace

void writeEpoch(Json &json, const EpochRecord &record) {
  json.key("epoch").integer(record.epoch).key("loss").real(record.loss);
  json.key("seconds").real(record.seconds, Precision::F32);
  json.key("examples_per_second")
      .real(record.examplesPerSecond, Precision::F32);
  if (record.skipped > 0)
    json.key("skipped_steps").integer(record.skipped);
  if (record.dev)
    json.key("dev").evaluation(*record.dev);
}

TrainingLog::TrainingLog(std::string file, const Trainer &trainer,
                         const Schema &schema)
    : path(std::move(file)), trainer(trainer), schema(schema) {
  trim(path, trainer.progress());
  stream.open(path, std::ios::app);
  checkStream();
}

void TrainingLog::add(const StepRecord &record) {
  Json json;
  json.beginObject().key("step").integer(record.step);
  json.key("epoch").integer(record.epoch).key("loss").real(record.loss);
  json.key("gradient_norm").real(record.gradientNorm);
  json.key("clipped_norm").real(record.clippedNorm);
  json.key("lr").real(record.learningRate);
  json.key("update_norm").real(record.updateNorm);
  if (record.skipped)
    json.key("skipped").boolean(true);
  write(json);
}

void TrainingLog::add(const EpochRecord &record) {
  Json json;
  writeEpoch(json.beginObject(), record);
  json.key("gradient_norms").beginObject();
  for (int p : trainer.trainedParameters())
    json.key(schema.parameters[p].name).real(record.gradientNorms[p]);
  write(json.endObject());
}

void TrainingLog::write(Json &json) {
  stream << json.endObject().takeLine() << std::flush;
  checkStream();
}

void TrainingLog::checkStream() const {
  if (!stream)
    throw Error(printable(path) +
                ": error: cannot write the log: " + std::strerror(errno));
}

} // namespace espalier::commands
