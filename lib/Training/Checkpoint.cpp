// The `state.*` tensors of a weights file, from which a trainer goes on
// exactly. They hold no times, so that equal runs write equal files.

#include "espalier/Training/Trainer.h"

#include <cmath>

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
    if (const std::optional<Evaluation> &dev = records[e].dev) {
      *row++ = dev->loss.value_or(NAN);
      for (const Evaluation::Metric &metric : dev->metrics)
        *row++ = metric.value;
    }
  }
  return table;
}

} // namespace

void Trainer::save(const std::string &path) const {
  stepper->fetchWeights();
  const Schema &schema = model.schema;
  const Parameters &current = model.parameters;
  std::string f64 = dtypeOf(Precision::F64), real = dtypeOf(schema.precision);
  std::vector<double> numbers = numbersOf(state);
  // With no scores there are no columns for them, so that every number in the
  // file is finite.
  int64_t width = dev ? historyWidth(schema) : 1;
  std::vector<double> table = tabulate(records, width);

  std::vector<TensorView> tensors = {
      {progressName, f64, {std::ssize(numbers)}, numbers.data()},
      {normsName, f64, {current.size()}, state.epoch.normSums.data()}};
  if (!records.empty())
    tensors.push_back(
        {historyName, f64, {std::ssize(records), width}, table.data()});
  for (const Optimizer::State &array : stepper->state())
    tensors.push_back({stateName(schema, array.parameter, array.name), real,
                       current.shape(array.parameter), array.values.at()});
  if (best)
    for (int p : request.parameters)
      tensors.push_back({stateName(schema, p, "latest"), real, current.shape(p),
                         current.values(p).at()});
  saveWeights(path, model, keptParameters(), std::move(tensors));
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

  bool holdsBest = false;
  for (int p : request.parameters) {
    std::string name = stateName(schema, p, "latest");
    if (!file.shapeOf(name))
      continue;
    if (!holdsBest && !options.keepBest.empty())
      best = current.clone();
    holdsBest = true;
    file.loadTensor(name, current.shape(p), schema.precision,
                    current.edit(p).at());
  }
  if (state.bestEpoch > 0 && holdsBest == options.keepBest.empty())
    file.fail(std::string("the run was started ") +
              (holdsBest ? "with" : "without") +
              " --keep-best; resume with the same flags, or start a new run "
              "with --weights");
}

void Trainer::resumeProgress(const WeightsFile &file) {
  if (!file.shapeOf(progressName))
    file.fail("the file holds weights but no training state, so there is no "
              "run to resume; start from it with --weights");
  std::vector<double> numbers = numbersOf(state);
  file.loadTensor(progressName, {std::ssize(numbers)}, Precision::F64,
                  numbers.data());
  file.loadTensor(normsName, {model.parameters.size()}, Precision::F64,
                  state.epoch.normSums.data());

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
  int64_t recorded = history && history->size() == 2 ? history->front() : 0;
  if (damaged || state.epoch.position > state.numExamples ||
      state.epochs > recorded)
    file.fail("the training state is damaged; start a new run from the file "
              "with --weights");
  if (state.epoch.position > 0 && state.numExamples != data.numExamples)
    file.fail("the run stopped within an epoch of " +
              std::to_string(state.numExamples) +
              " examples, but the data has " +
              std::to_string(data.numExamples) +
              "; resume with the same data, or start a new run with --weights");
  state.numExamples = data.numExamples;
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
      Evaluation scores = {.examples = dev->numExamples, .loss = *row++};
      for (int entry : entriesOf(model.schema, EntryDecl::Kind::Metric))
        scores.metrics.push_back({model.schema.entries[entry].name, *row++});
      record.dev = std::move(scores);
    }
    records.push_back(std::move(record));
  }
}

} // namespace espalier
