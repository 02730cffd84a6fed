// Epochs and steps: shuffle, differentiate, check, clip and update.

#include "espalier/Training/Trainer.h"

#include "espalier/Runtime/Fork.h"
#include "espalier/Support/Random.h"
#include "espalier/Support/Text.h"
#include "espalier/Training/Inspection.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <numeric>
#include <utility>

namespace espalier {
namespace {

/// Past this many examples, skipped steps are only counted.
constexpr size_t mostReports = 10;

/// Such as "the loss is NaN, and the gradient of W is not finite"; empty if all
/// is well.
std::string describeFault(const Schema &schema, double loss,
                          std::span<const double> squares) {
  std::string names, fault;
  for (size_t p = 0; p < squares.size(); ++p)
    if (!std::isfinite(squares[p]))
      names += (names.empty() ? "" : ", ") + schema.parameters[p].name;
  if (!std::isfinite(loss))
    fault = std::isnan(loss) ? "the loss is NaN" : "the loss is infinite";
  if (!names.empty())
    fault += (fault.empty() ? "the gradient of " : ", and the gradient of ") +
             names + " is not finite";
  return fault;
}

} // namespace

Trainer::Trainer(Model &model, const Dataset &data, const Dataset *dev,
                 TrainingOptions given, ThreadPool &pool)
    : model(model), data(data), dev(dev), options(std::move(given)),
      request(gradientRequest(model.schema, options.freeze)),
      criterion(model.schema, options.keepBest),
      stepper(makeStepper(model, request, options, pool)),
      order(data.numExamples) {
  criterion.requireData(dev != nullptr);
  if (dev)
    evaluator.emplace(model, pool);
  state.numExamples = data.numExamples;
  state.epoch.normSums.resize(model.parameters.size());
}

int64_t Trainer::plannedSteps() const {
  int64_t perEpoch = (data.numExamples + options.batch - 1) / options.batch;
  return std::min(options.stepLimit(),
                  saturatingProduct(options.epochLimit(), perEpoch));
}

bool Trainer::outOfSteps() const { return state.steps >= options.stepLimit(); }

bool Trainer::outOfPatience() const {
  return options.patience &&
         state.epochs - state.bestEpoch >= *options.patience;
}

/// However the run ends, the model has the weights that it reached.
Trainer::Outcome Trainer::run(TrainingObserver &observer) {
  try {
    Outcome outcome = runEpochs(observer);
    stepper->fetchWeights();
    return outcome;
  } catch (...) {
    std::exception_ptr cause = std::current_exception();
    try {
      stepper->fetchWeights();
    } catch (const Error &) {
      // A device that has failed fails again, and less clearly.
      std::rethrow_exception(cause);
    }
    throw;
  }
}

Trainer::Outcome Trainer::runEpochs(TrainingObserver &observer) {
  using Clock = std::chrono::steady_clock;
  Progress::Epoch &epoch = state.epoch;
  while (state.epochs < options.epochLimit()) {
    // A run that was saved after its last step has yet to close that epoch.
    if (outOfSteps() &&
        (epoch.position == 0 || std::ssize(records) > state.epochs))
      break;
    if (outOfPatience())
      return Outcome::OutOfPatience;
    auto start = Clock::now();
    int64_t firstPosition = epoch.position;
    shuffle();
    while (epoch.position < data.numExamples && !outOfSteps()) {
      allowFork();
      if (observer.wantsStop())
        return Outcome::Stopped;
      observer.stepDone(step(observer));
    }
    std::chrono::duration<double> time = Clock::now() - start;
    observer.epochDone(
        closeEpoch(epoch.position - firstPosition, time.count(), observer));
  }
  return Outcome::Finished;
}

void Trainer::shuffle() {
  std::iota(order.begin(), order.end(), 0);
  if (!options.shuffle)
    return;
  Random random(options.seed, "order", options.firstEpoch + state.epochs);
  for (int64_t left = std::ssize(order); left > 1; --left)
    std::swap(order[left - 1], order[random.below(left)]);
}

std::span<const int32_t> Trainer::batchAt(int64_t position) const {
  return std::span(order).subspan(
      position, std::min(options.batch, data.numExamples - position));
}

StepRecord Trainer::step(TrainingObserver &observer) {
  Progress::Epoch &epoch = state.epoch;
  // A resumed run may have the record of this epoch, cut short.
  records.resize(state.epochs);
  std::span<const int32_t> batch = batchAt(epoch.position);
  int64_t size = std::ssize(batch);
  RunMode mode = {
      true, Random(options.seed, "dropout", options.firstEpoch + state.epochs)
                .next()};
  double weight = weightOfExample(options.reduction, size);
  Optimizer::Step update = {
      state.steps + 1,
      options.schedule.factor(state.steps, state.epochs, plannedSteps())};
  Stepper::Outcome outcome = stepper->step({data, batch, weight, mode}, update,
                                           batchAt(epoch.position + size));

  StepRecord record = {
      .epoch = state.epochs + 1,
      .step = update.number,
      .loss = outcome.lossSum * weight,
      .gradientNorm = outcome.gradientNorm,
      .clippedNorm = outcome.gradientNorm * outcome.gradientScale,
      .updateNorm = outcome.updateNorm,
      .learningRate = options.optimizer.learningRate() * update.rateFactor,
      .skipped = !outcome.applied};
  if (record.skipped) {
    refuseStep(batch, mode, observer);
    ++epoch.skipped;
    epoch.position += size;
    return record;
  }

  if (!std::isfinite(record.updateNorm))
    throw Divergence("error: training diverged: update " +
                     std::to_string(update.number) +
                     " overflowed; lower --lr, or set --clip");
  model.untrained.clear();
  ++state.steps;
  ++epoch.steps;
  epoch.position += size;
  epoch.examples += size;
  epoch.lossSum += outcome.lossSum;
  for (int p : request.parameters)
    epoch.normSums[p] += std::sqrt(outcome.squares[p]);
  return record;
}

/// Finds the examples at fault by running each alone. Dropout does not depend
/// on the batch, so they go wrong again in the same way.
void Trainer::refuseStep(std::span<const int32_t> batch, const RunMode &mode,
                         TrainingObserver &observer) {
  if (reportedExamples.size() >= mostReports)
    return;
  auto report = [&](int32_t example, const std::string &fault) {
    std::string place = placeOf(data, example);
    std::string when = "step " + std::to_string(state.steps + 1) + " (epoch " +
                       std::to_string(state.epochs + 1) + ")";
    if (reportedExamples.size() >= mostReports ||
        !reportedExamples.insert(example).second)
      return;
    stepper->fetchWeights();
    std::string notes = explainFault(model, request, data, example, mode);
    if (options.stopOnNonFinite)
      throw NonFiniteStep(place + ": error: " + fault + "; stopped before " +
                          when + notes);
    observer.warn(place + ": warning: " + fault + "; skipped the batch of " +
                  when + notes);
  };

  bool found = false;
  for (const int32_t &example : batch) {
    Stepper::Outcome alone = stepper->measure({data, {&example, 1}, 1, mode});
    std::string fault =
        describeFault(model.schema, alone.lossSum, alone.squares);
    if (!fault.empty()) {
      found = true;
      report(example, "for this example " + fault);
    }
  }
  if (!found)
    report(batch[0], "the loss or the gradient overflows when summed over the "
                     "batch that begins with this example");
}

EpochRecord Trainer::closeEpoch(int64_t examples, double seconds,
                                TrainingObserver &observer) {
  Progress::Epoch &epoch = state.epoch;
  if (epoch.steps == 0)
    throw Divergence(
        "error: no step of epoch " + std::to_string(state.epochs + 1) +
        " had a finite loss and gradient; check the examples named "
        "above, or lower --lr");
  EpochRecord record = {.epoch = state.epochs + 1,
                        .loss =
                            epoch.lossSum *
                            weightOfExample(options.reduction, epoch.examples),
                        .seconds = seconds,
                        .examplesPerSecond = double(examples) / seconds,
                        .skipped = epoch.skipped};
  for (double sum : epoch.normSums)
    record.gradientNorms.push_back(sum / double(epoch.steps));
  if (evaluator || !options.keepBest.empty())
    stepper->fetchWeights();
  if (evaluator)
    record.dev = evaluator->evaluate(*dev, options.reduction);
  if (record.dev && !record.dev->undefined.empty() &&
      !std::exchange(reportedDev, true))
    observer.warn(
        record.dev->undefined.describe(model.schema, *dev, "warning"));
  records.push_back(record);

  if (epoch.position == data.numExamples) {
    judge(record);
    warnOfZeroGradients(observer);
    ++state.epochs;
    epoch = {.normSums = std::vector<double>(model.parameters.size())};
  }
  return record;
}

/// The higher the better; NaN if it is not known.
double Trainer::scoreOf(const EpochRecord &record) const {
  double value = dev ? NAN : record.loss;
  if (record.dev)
    value = criterion.metric < 0 ? record.dev->loss.value_or(NAN)
                                 : record.dev->metrics[criterion.metric].value;
  return criterion.falls ? -value : value;
}

bool Trainer::beatsBest(const EpochRecord &record) const {
  double score = scoreOf(record);
  return state.bestEpoch > 0 ? score > state.bestScore : !std::isnan(score);
}

bool Trainer::cutEpochIsBest() const {
  return std::ssize(records) > state.epochs && beatsBest(records.back());
}

int64_t Trainer::keptEpoch() const {
  if (options.keepBest.empty())
    return 0;
  return cutEpochIsBest() ? state.epochs + 1 : state.bestEpoch;
}

void Trainer::judge(const EpochRecord &record) {
  if (!beatsBest(record))
    return;
  state.bestEpoch = record.epoch;
  state.bestScore = scoreOf(record);
  if (best)
    best->assign(model.parameters);
  else if (!options.keepBest.empty())
    best = model.parameters.clone();
}

void Trainer::warnOfZeroGradients(TrainingObserver &observer) {
  for (int p : request.parameters)
    if (state.epoch.normSums[p] == 0 && reportedParameters.insert(p).second)
      observer.warn(
          "warning: the gradient of " + model.schema.parameters[p].name +
          " was zero throughout epoch " + std::to_string(state.epochs + 1) +
          "; no example reaches it, or all that it feeds is dead or "
          "saturated");
}

} // namespace espalier
