// The C API's learners.

#include "Handles.h"
#include "LearnModel.h"
#include "espalier/Learners/Basic.h"
#include "espalier/Learners/Boundary.h"

using namespace espalier;
using namespace espalier::bindings;
using namespace espalier::learn;

using GivenOptions = const espalier_learner_options *;

template <typename Make>
static espalier_status create(espalier_learner **learner, Make make) {
  return guard([&] {
    espalier_learner *&out = cleared(learner, "learner");
    out = exportLearner(make());
  });
}

static Rule ruleOf(GivenOptions options) {
  if (!options)
    return {};
  if (options->error != ESPALIER_QUADRATIC &&
      options->error != ESPALIER_CROSS_ENTROPY)
    refuse("the error must be ESPALIER_QUADRATIC or ESPALIER_CROSS_ENTROPY, "
           "not " +
           std::to_string(options->error));
  return {options->step, ErrorKind(options->error), options->average != 0,
          options->name ? options->name : ""};
}

static Weights copyWeights(const espalier_tensor *tensor) {
  Weights weights = {shapeOf(*given(tensor, "weights"))};
  int64_t count = 1;
  for (int64_t size : weights.shape) {
    if (size < 0)
      refuse("the weights have a negative dimension");
    count = saturatingProduct(count, size);
  }
  if (count > INT32_MAX)
    refuse("there are too many weights; put so large a layer in a model");
  Precision precision = checkReals(*tensor, weights.shape, "the weights");
  for (int64_t i = 0; i < count; ++i)
    weights.values.push_back(loadReal(tensor->data, precision, i));
  return weights;
}

espalier_status espalier_learner_of_model(espalier_model *model,
                                          const char *input, const char *output,
                                          GivenOptions options,
                                          espalier_learner **learner) {
  return create(learner, [&] {
    std::unique_ptr<Learner> made;
    inNameOf(given(model, "model")->shared->name(), [&] {
      made = makeModelLearner(model->shared, input, output, ruleOf(options));
    });
    return made;
  });
}

espalier_status espalier_learner_wiring(const char *kind, int64_t width,
                                        GivenOptions options,
                                        espalier_learner **learner) {
  return create(learner, [&] {
    return makeWiring(given(kind, "kind"), width, ruleOf(options));
  });
}

espalier_status espalier_learner_swap(int64_t first, int64_t second,
                                      GivenOptions options,
                                      espalier_learner **learner) {
  return create(learner,
                [&] { return makeSwap(first, second, ruleOf(options)); });
}

espalier_status espalier_learner_activation(const char *function, int64_t width,
                                            GivenOptions options,
                                            espalier_learner **learner) {
  return create(learner, [&] {
    return makeActivation(given(function, "function"), width, ruleOf(options));
  });
}

espalier_status espalier_learner_scale(const espalier_tensor *weights,
                                       GivenOptions options,
                                       espalier_learner **learner) {
  return create(learner, [&] {
    return makeScale(copyWeights(weights), ruleOf(options));
  });
}

espalier_status espalier_learner_bias(const espalier_tensor *weights,
                                      GivenOptions options,
                                      espalier_learner **learner) {
  return create(
      learner, [&] { return makeBias(copyWeights(weights), ruleOf(options)); });
}

espalier_status espalier_learner_weights(const espalier_learner *learner,
                                         espalier_tensor *view) {
  return guard([&] {
    const Learner *own = ownLearner(*given(learner, "learner"));
    const Weights *weights = own ? weightsOf(*own) : nullptr;
    if (!weights)
      refuse("only a scale or a bias has weights of its own, and only the "
             "library that made it can show them");
    *given(view, "view") = {"w", ESPALIER_F64, int32_t(weights->shape.size()),
                            weights->shape.data(), weights->values.data()};
  });
}

espalier_status espalier_learner_sequence(const espalier_learner *first,
                                          const espalier_learner *second,
                                          espalier_learner **learner) {
  return create(learner, [&] {
    return sequence(importLearner(*given(first, "first")),
                    importLearner(*given(second, "second")));
  });
}

espalier_status espalier_learner_parallel(const espalier_learner *left,
                                          const espalier_learner *right,
                                          espalier_learner **learner) {
  return create(learner, [&] {
    return parallel(importLearner(*given(left, "left")),
                    importLearner(*given(right, "right")));
  });
}

void espalier_learner_free(espalier_learner *learner) {
  LibraryCall call;
  if (learner && !forkedDuringCall())
    learner->methods->destroy(learner);
}

static Outcome step(espalier_learner *learner, Purpose purpose,
                    const Batch *batch, const Rows *input, const Rows *target) {
  return runStep(*borrowLearner(*given(learner, "learner")), purpose, batch,
                 input, target);
}

espalier_status espalier_learner_implement(espalier_learner *learner,
                                           const Batch *batch,
                                           const Rows *input, Rows *output) {
  return guard([&] {
    *given(output, "output") =
        step(learner, Purpose::Output, batch, input, nullptr).output;
  });
}

espalier_status espalier_learner_request(espalier_learner *learner,
                                         const Batch *batch, const Rows *input,
                                         const Rows *target, Rows *request) {
  return guard([&] {
    *given(request, "request") =
        step(learner, Purpose::Request, batch, input, target).request;
  });
}

espalier_status espalier_learner_update(espalier_learner *learner,
                                        const Batch *batch, const Rows *input,
                                        const Rows *target, Rows *request,
                                        double *error) {
  return guard([&] {
    Outcome outcome = step(learner, Purpose::Update, batch, input, target);
    if (request)
      *request = outcome.request;
    if (error)
      *error = outcome.error;
  });
}
