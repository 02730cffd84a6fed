// `eval`, `predict` and `grad`: each reads the data and prints one call's
// result.

#include "Job.h"

#include "espalier/Report/Results.h"

namespace espalier::commands {

static int statusOf(const UndefinedResults &undefined,
                    const Examples &examples) {
  if (undefined.empty())
    return 0;
  printDiagnostic(undefined.describe(*examples.schema, examples.data, "error"));
  return 1;
}

int runEval(const Job &job) {
  Examples examples = job.read();
  Scores scores = job.session.evaluate(job.settings, examples);
  printResult(job.settings.json ? report::toJson(scores)
                                : report::toText(scores));
  return statusOf(scores.undefined, examples);
}

int runPredict(const Job &job) {
  Examples examples = job.read();
  ThreadPool pool(job.settings.threads);
  Predictor predictor(pool);
  UndefinedResults undefined = job.session.predict(
      job.settings, examples, predictor, [](const Predictions &batch) {
        printResult(report::toJson(batch, nullptr));
      });
  return statusOf(undefined, examples);
}

int runGrad(const Job &job) {
  Examples examples = job.read();
  GradientResult result = job.session.differentiate(job.settings, examples);
  auto print = [](std::string_view text) { printResult(text); };
  if (job.settings.json)
    report::writeJson(result, job.schema, examples.data, nullptr, print);
  else
    report::writeText(result, job.schema, examples.data, print);
  printDiagnostic(report::describeFailures(result, job.session.name()));
  return result.passed() ? 0 : 1;
}

} // namespace espalier::commands
