// The C API's eval, grad and train, which are the commands' own code, and
// training a step at a time.

#include "CallOptions.h"
#include "Commands/Console.h"
#include "Commands/Json.h"
#include "Commands/Work.h"
#include "espalier/Bindings/Handles.h"
#include "espalier/Support/Random.h"
#include "espalier/Training/Stepper.h"

#include <cmath>
#include <numeric>

using namespace espalier;
using namespace espalier::bindings;
using namespace espalier::commands;

using Flags = const std::vector<std::string> &;

static const Dataset &checked(const LoadedModel &loaded,
                              const espalier_data *data, const Needs &needs) {
  const Examples &examples = *given(data, "data")->examples;
  loaded.checkOwn(examples);
  examples.require(needs);
  return examples.data;
}

static void refuseReadingOptions(Flags flags) {
  refuseUnused(flags, decidesReading, "the data is read already");
}

static const Needs &evaluationNeeds(const LoadedModel &loaded) {
  return loaded.module().program(evaluationRequest(loaded.schema())).needs;
}

espalier_status espalier_eval(espalier_model *model, const espalier_data *data,
                              const char *const *options,
                              espalier_result **result) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_result *&out = cleared(result, "result");
    out = captureResult(options, [&](Flags flags) {
      Invocation call = loaded.invocation(Command::Eval, flags);
      refuseReadingOptions(flags);
      std::unique_ptr<Workbench> bench = loaded.workbench(call);
      LoadedModel::Reading access = loaded.reading(&call);
      ThreadPool pool(bench->settings.threads);
      Evaluation scores =
          Evaluator(*access.model, pool)
              .evaluate(checked(loaded, data, evaluationNeeds(loaded)),
                        bench->settings.training.reduction, bench->batch());
      printResult(Json().evaluation(scores).takeLine());
    });
  });
}

espalier_status espalier_grad(espalier_model *model, const espalier_data *data,
                              const char *const *options,
                              espalier_result **result) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_result *&out = cleared(result, "result");
    out = captureResult(options, [&](Flags flags) {
      Invocation call = loaded.invocation(Command::Grad, flags);
      refuseReadingOptions(flags);
      std::unique_ptr<Workbench> bench = loaded.workbench(call);
      if (bench->settings.check && loaded.schema().precision != Precision::F64)
        refuse("'check' works in f64; compile the model with that precision");
      GradientOptions plan = planGradient(*bench);
      LoadedModel::Reading access = loaded.reading(&call);
      const Dataset &examples =
          checked(loaded, data, needsOf(loaded.module(), plan));
      // The check moves the parameters, so it gets a copy.
      std::optional<Model> copy;
      if (bench->settings.check)
        copy.emplace(loaded.module(), access.model->vocabularies)
            .parameters.assign(access.model->parameters);
      printGradient(*bench, copy ? *copy : *access.model, examples, plan);
    });
  });
}

static void train(LoadedModel &loaded, const espalier_data *data,
                  const espalier_data *dev, Flags flags) {
  Invocation call = loaded.invocation(Command::Train, flags);
  std::unique_ptr<Workbench> bench = loaded.workbench(call);
  if (dev || bench->settings.dev.empty() || call.has("vocab"))
    refuseReadingOptions(flags);
  // So that an output cannot replace the data.
  call.data = given(data, "data")->examples->data.files;
  if (dev)
    call.data.insert(call.data.end(), dev->examples->data.files.begin(),
                     dev->examples->data.files.end());
  const Needs &needs = loaded.module().program(planTraining(*bench)).needs;

  LoadedModel::Writing access = loaded.writing(&call);
  Model &model = *access.model;
  const Dataset &examples = checked(loaded, data, needs);
  loaded.checkTrainingData(*data->examples);
  const Dataset *held =
      dev ? &checked(loaded, dev, evaluationNeeds(loaded)) : nullptr;
  std::optional<Dataset> read;
  if (!dev && !bench->settings.dev.empty()) {
    bench->vocabularies = model.vocabularies;
    held = &read.emplace(
        bench->read(bench->settings.dev, evaluationNeeds(loaded)));
  }
  if (bench->resuming()) {
    Vocabularies vocabularies = model.vocabularies;
    bench->weights->loadVocabularies(vocabularies);
    Parameters stored = model.parameters.clone();
    bench->weights->loadParameters(stored);
    model.parameters.assign(stored);
  }
  if (!bench->resuming())
    bench->settings.training.firstEpoch = loaded.nextEpoch;
  int status = trainModel(*bench, model, examples, held);
  loaded.nextEpoch = bench->settings.training.firstEpoch;
  if (status != 0)
    throw Refusal(ESPALIER_INTERRUPTED,
                  "error: training was stopped; the model has the weights that "
                  "it had reached");
}

espalier_status espalier_train(espalier_model *model, const espalier_data *data,
                               const espalier_data *dev,
                               const char *const *options,
                               const volatile int *stop,
                               espalier_result **result) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_result *&out = cleared(result, "result");
    Capture::current->stop = stop;
    out = captureResult(options,
                        [&](Flags flags) { train(loaded, data, dev, flags); });
  });
}

struct espalier_trainer {
  espalier_trainer(std::shared_ptr<LoadedModel> loaded, Invocation call,
                   Settings settings)
      : loaded(std::move(loaded)), call(std::move(call)),
        options(std::move(settings.training)),
        request(gradientRequest(this->loaded->schema(), options.freeze)),
        pool(settings.threads) {}

  double step(const espalier_data *data);

  std::shared_ptr<LoadedModel> loaded;
  Invocation call;
  TrainingOptions options;
  ProgramRequest request;
  ThreadPool pool;
  // Made at the first step, when data has sized the tables.
  std::shared_ptr<Model> model;
  std::unique_ptr<Stepper> stepper;
  std::vector<int32_t> batch;
  int64_t steps = 0;
};

double espalier_trainer::step(const espalier_data *data) {
  LoadedModel::Writing access = loaded->writing(model ? nullptr : &call);
  if (model != access.model) {
    stepper.reset();
    model = access.model;
    steps = 0;
  }
  if (!stepper)
    stepper = makeStepper(*model, request, options, pool);
  const Dataset &examples =
      checked(*loaded, data, model->module.program(request).needs);
  batch.resize(examples.numExamples);
  std::iota(batch.begin(), batch.end(), 0);
  double weight = weightOfExample(options.reduction, examples.numExamples);
  RunMode mode = {true,
                  Random(options.seed, "dropout", loaded->nextEpoch++).next()};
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
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_trainer *&out = cleared(trainer, "trainer");
    Invocation call = loaded.invocation(Command::Train, textsOf(options));
    refuseUnused(textsOf(options), std::not_fn(bearsOnUpdate),
                 "a trainer takes only the options of an update");
    Settings settings = loaded.settings(call);
    Schedule::Kind kind = settings.training.schedule.kind;
    if (kind == Schedule::Kind::Step ||
        (kind != Schedule::Kind::Constant && !settings.training.steps))
      refuse("a trainer counts no epochs, so its schedule must be constant, or "
             "else cosine or linear with 'steps'");
    out = new espalier_trainer(model->loaded, std::move(call),
                               std::move(settings));
  });
}

espalier_status espalier_step(espalier_trainer *trainer,
                              const espalier_data *batch, double *loss) {
  return guardHandle(trainer, "trainer", [&](LoadedModel &) {
    double value = trainer->step(batch);
    if (loss)
      *loss = value;
  });
}

void espalier_trainer_free(espalier_trainer *trainer) { dispose(trainer); }
