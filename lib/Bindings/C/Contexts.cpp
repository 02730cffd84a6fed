// The C API's contexts: one caller's threads and workspace for prediction, and
// for forward and backward passes.

#include "CallOptions.h"
#include "Commands/Work.h"
#include "espalier/Bindings/Handles.h"
#include "espalier/Bindings/Pass.h"

#include <algorithm>
#include <list>

using namespace espalier;
using namespace espalier::bindings;
using commands::Command;

struct espalier_context {
  espalier_context(std::shared_ptr<LoadedModel> loaded, int threads)
      : loaded(std::move(loaded)), pool(threads) {}

  /// Drops whatever was made for parameters that have been replaced.
  void follow(const std::shared_ptr<Model> &current) {
    if (model == current)
      return;
    latest = nullptr;
    passes.clear();
    predictor.reset();
    model = current;
  }

  Pass &passFor(const Pass::Plan &plan) {
    auto known = std::ranges::find(passes, plan, &Pass::plan);
    return known != passes.end() ? *known
                                 : passes.emplace_back(model, plan, pool);
  }

  Pass &latestPass() const {
    if (!latest)
      refuse("the context has no result; a forward call must succeed first");
    return *latest;
  }

  std::shared_ptr<LoadedModel> loaded;
  ThreadPool pool;
  std::shared_ptr<Model> model;
  std::optional<Executor> predictor;
  std::list<Pass> passes;
  Pass *latest = nullptr;
  uint64_t changesAtForward = 0;
};

espalier_status espalier_context_new(espalier_model *model, int threads,
                                     espalier_context **context) {
  return guardHandle(model, "model", [&](LoadedModel &loaded) {
    espalier_context *&out = cleared(context, "context");
    std::vector<std::string> flags;
    if (threads != 0)
      flags.push_back("threads=" + std::to_string(threads));
    out = new espalier_context(
        model->loaded,
        loaded.settings(loaded.invocation(Command::Predict, flags)).threads);
  });
}

void espalier_context_free(espalier_context *context) { dispose(context); }

espalier_status espalier_predict(espalier_context *context,
                                 const espalier_data *data,
                                 const char *const *options,
                                 espalier_result **result) {
  return guardHandle(context, "context", [&](LoadedModel &loaded) {
    espalier_result *&out = cleared(result, "result");
    const Examples &examples = *given(data, "data")->examples;
    out = captureResult(options, [&](const std::vector<std::string> &flags) {
      commands::Invocation call = loaded.invocation(Command::Predict, flags);
      refuseUnused(flags, decidesReading, "the data is read already");
      refuseUnused(
          flags,
          [](const auto &flag) { return isOneOf(flag, {"reduce", "threads"}); },
          "it has no loss to reduce, and runs on its context's threads");
      int64_t batch = loaded.settings(call).training.batch;
      LoadedModel::Reading access = loaded.reading(&call);
      loaded.checkOwn(examples);
      context->follow(access.model);
      if (!context->predictor)
        context->predictor.emplace(loaded.module(),
                                   predictionRequest(loaded.schema()),
                                   access.model->parameters, context->pool);
      examples.require(context->predictor->bound().program.needs);
      commands::printPredictions(*access.model, *context->predictor,
                                 examples.data,
                                 call.has("batch") ? batch : inferenceBatch);
    });
  });
}

espalier_status espalier_forward(espalier_context *context,
                                 const espalier_data *data,
                                 const espalier_call *call) {
  return guardHandle(context, "context", [&](LoadedModel &loaded) {
    context->latest = nullptr;
    given(data, "data");
    given(call, "call");
    std::span fields = givenArray(call->fields, call->num_fields, "fields");
    std::span parameters =
        givenArray(call->parameters, call->num_parameters, "parameters");
    Pass::Plan plan = {findEntry(loaded.schema(), given(call->entry, "entry")),
                       call->backward != 0, textsOf(call->wrt),
                       textsOf(call->freeze), !parameters.empty()};
    LoadedModel::Reading access = loaded.reading();
    loaded.checkOwn(*data->examples);
    context->follow(access.model);
    Pass &pass = context->passFor(plan);
    pass.forward(data->examples, fields,
                 {call->training != 0, call->dropout_key}, parameters);
    context->latest = &pass;
    context->changesAtForward = loaded.changes();
  });
}

espalier_status espalier_output(espalier_context *context, int32_t index,
                                espalier_tensor *view) {
  return guardHandle(context, "context", [&](LoadedModel &) {
    *given(view, "view") = context->latestPass().value(index);
  });
}

espalier_status espalier_output_offsets(espalier_context *context,
                                        espalier_tensor *view) {
  return guardHandle(context, "context", [&](LoadedModel &) {
    *given(view, "view") = context->latestPass().offsets();
  });
}

espalier_status espalier_backward(espalier_context *context,
                                  const espalier_tensor *seeds, int32_t count) {
  return guardHandle(context, "context", [&](LoadedModel &loaded) {
    Pass &pass = context->latestPass();
    LoadedModel::Reading access = loaded.reading();
    if (loaded.changes() != context->changesAtForward)
      refuse(
          "the parameters have changed since the forward call; run it again");
    pass.backward(givenArray(seeds, count, "seeds"));
  });
}

espalier_status espalier_reaches(espalier_context *context, const char *name,
                                 int32_t *reaches) {
  return guardHandle(context, "context", [&](LoadedModel &loaded) {
    int p = findParameter(loaded.schema(), given(name, "name"));
    *given(reaches, "reaches") = context->latestPass().reaches(p);
  });
}

espalier_status espalier_parameter_gradient(espalier_context *context,
                                            const char *name,
                                            espalier_tensor *view,
                                            espalier_tensor *rows) {
  return guardHandle(context, "context", [&](LoadedModel &loaded) {
    int p = findParameter(loaded.schema(), given(name, "name"));
    *given(view, "view") = context->latestPass().parameterGradient(p, rows);
  });
}

espalier_status espalier_field_gradient(espalier_context *context,
                                        const char *name,
                                        espalier_tensor *view) {
  return guardHandle(context, "context", [&](LoadedModel &) {
    *given(view, "view") =
        context->latestPass().fieldGradient(given(name, "name"));
  });
}
