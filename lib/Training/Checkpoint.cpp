// The `state.*` tensors of a weights file, from which a trainer goes on
// exactly. They hold no times, so that equal runs write equal files.

#include "espalier/Training/Trainer.h"

#include "espalier/Support/Text.h"

#include <cmath>
#include <fmt/format.h>

namespace espalier {
namespace {

constexpr const char *progressName = "state.progress";
constexpr const char *normsName = "state.gradient_norms";
/// A row for each epoch: the loss, then any development loss and metrics.
constexpr const char *historyName = "state.history";

/// Visits the numbers of `state.progress` in their order in the file.
template <typename State, typename Visit>
void forEachNumber(State &state, Visit visit) {
  for (auto *count :
       {&state.epochs, &state.steps, &state.numExamples, &state.epoch.position,
        &state.epoch.steps, &state.epoch.skipped, &state.epoch.examples,
        &state.bestEpoch})
    visit(*count);
  visit(state.epoch.lossSum);
  visit(state.bestScore);
}

std::vector<double> numbersOf(const Progress &state) {
  std::vector<double> numbers;
  forEachNumber(state, [&](auto value) { numbers.push_back(double(value)); });
  return numbers;
}

std::string stateName(const Schema &schema, int p, const std::string &what) {
  return "state." + schema.parameters[p].name + "." + what;
}

int64_t historyWidth(const Schema &schema) {
  return 2 + std::ssize(entriesOf(schema, EntryDecl::Kind::Metric));
}

std::vector<double> tabulate(const std::vector<EpochRecord> &records,
                             int64_t width) {
  std::vector<double> table(records.size() * width, NAN);
  for (size_t e = 0; e < records.size(); ++e) {
    double *row = &table[e * width];
    *row++ = records[e].loss;
    if (const std::optional<Scores> &dev = records[e].dev) {
      *row++ = dev->loss.value_or(NAN);
      for (const Scores::Metric &metric : dev->metrics)
        *row++ = metric.value;
    }
  }
  return table;
}

} // namespace

std::optional<Progress> progressOf(const WeightsFile &file) {
  if (!file.shapeOf(progressName))
    return std::nullopt;
  Progress state;
  std::vector<double> numbers = numbersOf(state);
  file.loadTensor(progressName, {std::ssize(numbers)}, Precision::F64,
                  numbers.data());
  bool damaged = false;
  auto next = numbers.begin();
  forEachNumber(state, [&]<typename Number>(Number &value) {
    double number = *next++;
    if (std::is_integral_v<Number> && !(number >= 0 && number < 0x1p53))
      damaged = true;
    else
      value = Number(number);
  });
  const Shape *history = file.shapeOf(historyName);
  int64_t recorded = history && history->size() == 2 && history->back() > 0
                         ? history->front()
                         : 0;
  if (damaged || state.epoch.position > state.numExamples ||
      state.epochs > recorded)
    file.fail("the training state is damaged; start a new run from the file "
              "with --weights");
  return state;
}

void Trainer::withCheckpoint(FunctionRef<SafetensorsView &> use) const {
  stepper->fetchWeights();
  const Schema &schema = model.schema;
  const Parameters &current = model.parameters;
  std::string f64 = dtypeOf(Precision::F64), real = dtypeOf(schema.precision);
  std::vector<double> numbers = numbersOf(state);
  // With no scores there are no columns for them, so that every number in the
  // file is finite.
  int64_t width = dev ? historyWidth(schema) : 1;
  std::vector<double> table = tabulate(records, width);

  SafetensorsView file = viewOfWeights(model, keptParameters());
  std::vector<TensorView> &tensors = file.tensors;
  tensors.push_back({progressName, f64, {std::ssize(numbers)}, numbers.data()});
  tensors.push_back(
      {normsName, f64, {current.size()}, state.epoch.normSums.data()});
  if (!records.empty())
    tensors.push_back(
        {historyName, f64, {std::ssize(records), width}, table.data()});
  for (const Optimizer::State &array : stepper->state())
    tensors.push_back({stateName(schema, array.parameter, array.name), real,
                       current.shape(array.parameter), array.values.at()});
  // Of the latest weights and the best, the state holds those that are not
  // kept.
  if (bool keepsLatest = cutEpochIsBest(); best)
    for (int p : request.parameters)
      tensors.push_back({stateName(schema, p, keepsLatest ? "best" : "latest"),
                         real, current.shape(p),
                         (keepsLatest ? *best : current).values(p).at()});
  use(file);
}

uint64_t Trainer::checkpointGrowth() const {
  uint64_t bytes = 0;
  if (!best && !options.keepBest.empty())
    for (int p : request.parameters)
      bytes += model.parameters.values(p).bytes();
  return bytes;
}

void Trainer::resume(const WeightsFile &file) {
  const Schema &schema = model.schema;
  Parameters &current = model.parameters;
  resumeProgress(file);
  resumeHistory(file);
  for (Optimizer::State &array : stepper->editState()) {
    std::string name = stateName(schema, array.parameter, array.name);
    if (!file.shapeOf(name))
      file.fail("there is no tensor '" + name +
                "', so the run had another --optimizer or --freeze; resume "
                "with the same flags, or start a new run with --weights");
    file.loadTensor(name, current.shape(array.parameter), schema.precision,
                    array.values.at());
  }
  resumeBest(file);
  checkLimits(file);
}

void Trainer::resumeBest(const WeightsFile &file) {
  const Schema &schema = model.schema;
  auto holds = [&](const char *which) {
    return file.shapeOf(stateName(schema, request.parameters[0], which));
  };
  bool holdsTwo = holds("latest") || holds("best");
  if (holdsTwo ? options.keepBest.empty()
               : state.bestEpoch > 0 && !options.keepBest.empty())
    file.fail(fmt::format("the run was started {} --keep-best; resume with the "
                          "same flags, or start a new run with --weights",
                          holdsTwo ? "with" : "without"));
  if (!holdsTwo)
    return;
  best = model.parameters.clone();
  Parameters &other = holds("best") ? *best : model.parameters;
  for (int p : request.parameters)
    file.loadTensor(stateName(schema, p, holds("best") ? "best" : "latest"),
                    other.shape(p), schema.precision, other.edit(p).at());
}

void Trainer::checkLimits(const WeightsFile &file) const {
  auto refuse = [&](const char *flag, int64_t limit, const std::string &done) {
    file.fail(fmt::format("the run has done {}, and {} {} would have ended it "
                          "sooner; raise that, or start a new run",
                          done, flag, limit));
  };
  int64_t begun = state.epochsBegun();
  if (state.steps > options.stepLimit())
    refuse("--steps", options.stepLimit(), counted(state.steps, "step"));
  if (state.isPast(options))
    refuse("--epochs", options.epochLimit(), counted(begun, "epoch"));
  double bestScore = -std::numeric_limits<double>::infinity();
  for (int64_t e = 0, waited = 0; options.patience && e + 1 < begun; ++e) {
    double score = scoreOf(records[e]);
    if (score > bestScore) {
      bestScore = score;
      waited = 0;
    } else if (records[e].dev.has_value() == (dev != nullptr) &&
               ++waited >= *options.patience) {
      refuse("--patience", *options.patience, counted(begun, "epoch"));
    }
  }
}

void Trainer::resumeProgress(const WeightsFile &file) {
  std::optional<Progress> stored = progressOf(file);
  if (!stored)
    file.fail("the file holds weights but no training state, so there is no "
              "run to resume; start from it with --weights");
  state = *stored;
  state.epoch.normSums.resize(model.parameters.size());
  file.loadTensor(normsName, {model.parameters.size()}, Precision::F64,
                  state.epoch.normSums.data());
  if (state.numExamples != data.numExamples)
    file.fail(
        fmt::format("the run had {}, but the data has {}; resume with the "
                    "same data, or start a new run with --weights",
                    counted(state.numExamples, "example"), data.numExamples));
}

void Trainer::resumeHistory(const WeightsFile &file) {
  const Shape *shape = file.shapeOf(historyName);
  if (!shape || shape->size() != 2 || shape->back() < 1)
    return;
  std::vector<double> table(elementsOf(*shape));
  file.loadTensor(historyName, *shape, Precision::F64, table.data());

  // A model may gain or lose a metric between runs; then only the loss is kept.
  int64_t width = shape->back();
  for (int64_t e = 0; e < shape->front(); ++e) {
    const double *row = &table[e * width];
    EpochRecord record = {.epoch = e + 1, .loss = *row++};
    if (dev && width == historyWidth(model.schema)) {
      Scores scores = {.examples = dev->numExamples, .loss = *row++};
      for (int entry : entriesOf(model.schema, EntryDecl::Kind::Metric))
        scores.metrics.push_back({&model.schema.entries[entry], *row++});
      record.dev = std::move(scores);
    }
    records.push_back(std::move(record));
  }
}

} // namespace espalier
