// The C API's training a step at a time.

#include "Handles.h"
#include "espalier/Support/Random.h"
#include "espalier/Training/Stepper.h"

#include <cmath>
#include <numeric>

using namespace espalier;
using namespace espalier::bindings;

struct espalier_trainer {
  espalier_trainer(std::shared_ptr<SharedModel> shared, Settings given)
      : shared(std::move(shared)), settings(std::move(given)),
        request(gradientRequest(this->shared->schema(), options.freeze)),
        pool(settings.threads) {}

  double step(const espalier_data *data);

  std::shared_ptr<SharedModel> shared;
  Settings settings;
  const TrainingOptions &options = settings.training;
  ProgramRequest request;
  ThreadPool pool;
  // Made at the first step, when data has sized the tables.
  std::shared_ptr<Model> model;
  std::unique_ptr<Stepper> stepper;
  std::vector<int32_t> batch;
  int64_t steps = 0;
};

double espalier_trainer::step(const espalier_data *data) {
  ModelState::Writing access =
      shared->state().writing(model ? nullptr : &settings);
  if (model != access.model) {
    stepper.reset();
    model = access.model;
    steps = 0;
  }
  if (!stepper)
    stepper = makeStepper(*model, request, options, pool);
  const Dataset &examples = shared->state().dataOf(
      *given(data, "data")->examples, model->module.program(request).needs);
  batch.resize(examples.numExamples);
  std::iota(batch.begin(), batch.end(), 0);
  double weight = weightOfExample(options.reduction, examples.numExamples);
  RunMode mode = {
      true,
      Random(options.seed, "dropout", shared->state().nextEpoch++).next()};
  Stepper::Outcome outcome = stepper->step(
      {examples, batch, weight, mode},
      {steps + 1,
       options.schedule.factor(steps, 0, options.steps.value_or(INT64_MAX))});
  // The caller may hold views of the parameters, and read them at any time.
  stepper->fetchWeights();
  if (!outcome.applied)
    throw Error(
        placeOf(examples, 0) +
        ": error: the loss or the gradient of the batch that begins with this "
        "example is not finite; the step was not applied");
  ++steps;
  model->untrained.clear();
  if (!std::isfinite(outcome.updateNorm))
    throw Error("error: training diverged: the update overflowed; lower 'lr', "
                "or set 'clip'");
  return weight * outcome.lossSum;
}

static bool bearsOnUpdate(const Flag &flag) {
  return isOneOf(flag, {"optimizer", "lr", "momentum", "decay", "clip",
                        "freeze", "schedule", "warmup", "steps", "reduce",
                        "seed", "vectors", "threads", "quiet"});
}

espalier_status espalier_trainer_new(espalier_model *model,
                                     const char *const *options,
                                     espalier_trainer **trainer) {
  return guardHandle(model, "model", [&](SharedModel &shared) {
    espalier_trainer *&out = cleared(trainer, "trainer");
    Settings settings = shared.settingsFor(Command::Train, textsOf(options));
    refuseUnused(textsOf(options), std::not_fn(bearsOnUpdate),
                 "a trainer takes only the options of an update");
    checkTrainingOptions(shared.schema(), settings);
    Schedule::Kind kind = settings.training.schedule.kind;
    if (kind == Schedule::Kind::Step ||
        (kind != Schedule::Kind::Constant && !settings.training.steps))
      refuse("a trainer counts no epochs, so its schedule must be constant, or "
             "else cosine or linear with 'steps'");
    out = new espalier_trainer(model->shared, std::move(settings));
  });
}

espalier_status espalier_step(espalier_trainer *trainer,
                              const espalier_data *batch, double *loss) {
  return guardHandle(trainer, "trainer", [&](SharedModel &) {
    double value = trainer->step(batch);
    if (loss)
      *loss = value;
  });
}

void espalier_trainer_free(espalier_trainer *trainer) { dispose(trainer); }
