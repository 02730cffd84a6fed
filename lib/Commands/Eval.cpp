// `eval`: the loss and the metrics.

#include "Console.h"
#include "Json.h"
#include "Workbench.h"
#include "espalier/Training/Evaluator.h"

namespace espalier::commands {

int runEval(Workbench &bench) {
  const Settings &settings = bench.settings;
  Dataset data = bench.read(
      bench.invocation.data,
      bench.module->program(evaluationRequest(bench.schema())).needs);
  std::unique_ptr<Model> model = bench.makeModel();
  bench.noteIfUntrained();
  ThreadPool pool(settings.threads);
  Evaluation scores =
      Evaluator(*model, pool)
          .evaluate(data, settings.training.reduction, bench.batch());
  if (settings.json) {
    printResult(Json().evaluation(scores).takeLine());
    return 0;
  }
  std::vector<std::vector<std::string>> rows = {
      {"examples", std::to_string(scores.examples)}};
  if (scores.loss)
    rows.push_back({"loss", rounded(*scores.loss)});
  for (const Evaluation::Metric &metric : scores.metrics)
    rows.push_back({metric.name, rounded(metric.value)});
  printResult(tabulate(rows));
  return 0;
}

} // namespace espalier::commands
