// The C API's eval, grad and train.

#include "Handles.h"
#include "espalier/Report/Results.h"
#include "espalier/Report/RunRecorder.h"

using namespace espalier;
using namespace espalier::bindings;

namespace {

/// Stands in for the signals that stop a run of the command line.
class StopFlag final : public report::RunRecorder {
public:
  StopFlag(const Settings &settings, const Schema &schema,
           const volatile int *stop)
      : RunRecorder(settings, schema), stop(stop) {}

  bool wantsStop() override {
    return stop && __atomic_load_n(stop, __ATOMIC_RELAXED) != 0;
  }

private:
  const volatile int *stop;
};

} // namespace

espalier_status espalier_eval(espalier_model *model, const espalier_data *data,
                              const char *const *options,
                              espalier_result **result) {
  return guardHandle(model, "model", [&](SharedModel &shared) {
    ResultCall call(options, result);
    Settings settings = shared.settingsFor(Command::Eval, call.options);
    call.refuseReading();
    const Examples &examples = *given(data, "data")->examples;
    Scores scores = shared.evaluate(settings, examples);
    callMessages().warn(
        scores.undefined.describe(shared.schema(), examples.data, "warning"));
    call.finish(report::toJson(scores));
  });
}

espalier_status espalier_grad(espalier_model *model, const espalier_data *data,
                              const char *const *options,
                              espalier_result **result) {
  return guardHandle(model, "model", [&](SharedModel &shared) {
    ResultCall call(options, result);
    Settings settings = shared.settingsFor(Command::Grad, call.options);
    call.refuseReading();
    const Examples &examples = *given(data, "data")->examples;
    GradientResult gradient = shared.differentiate(settings, examples);
    std::string json;
    report::writeJson(gradient, shared.schema(), examples.data,
                      call.rawTensors(),
                      [&](std::string_view piece) { json += piece; });
    callMessages().warn(report::describeFailures(gradient, shared.name()));
    call.finish(std::move(json));
  });
}

espalier_status espalier_train(espalier_model *model, const espalier_data *data,
                               const espalier_data *dev,
                               const char *const *options,
                               const volatile int *stop,
                               espalier_result **result) {
  return guardHandle(model, "model", [&](SharedModel &shared) {
    ResultCall call(options, result);
    Settings settings = shared.settingsFor(Command::Train, call.options);
    if (dev || settings.dev.empty() || settings.has("vocab"))
      call.refuseReading();
    StopFlag watcher(settings, shared.schema(), stop);
    TrainingResult run =
        shared.train(settings, *given(data, "data")->examples,
                     dev ? dev->examples.get() : nullptr, watcher);
    if (!run.stopped.empty())
      throw Refusal(ESPALIER_INTERRUPTED,
                    "error: training was stopped; the model has the weights "
                    "that it had reached" +
                        (settings.output.empty() ? "" : "\n" + run.stopped));
    std::string lines;
    for (const EpochRecord &epoch : run.epochs)
      lines += report::toJson(epoch);
    call.finish(std::move(lines));
  });
}
