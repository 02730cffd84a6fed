// `train`: reports on a run, saves it as it goes, and stops it when asked to.

#include "Console.h"
#include "Plot.h"
#include "TrainingLog.h"
#include "Work.h"
#include "espalier/Support/Files.h"
#include "espalier/Support/Text.h"

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>

namespace espalier::commands {
namespace {

using Clock = std::chrono::steady_clock;

/// Without `--checkpoint-every`: save after each epoch and this often within
/// one, but spend no more than about a tenth of the time on it.
constexpr auto checkpointInterval = std::chrono::minutes(5);
constexpr int workPerSave = 10;

/// While it lives, the first SIGINT or SIGTERM is only noted.
class StopSignals {
public:
  StopSignals() {
    struct sigaction action = {};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int number) {
      // A second Ctrl-C ends the process. Supervisors repeat SIGTERM freely.
      received = number;
      std::signal(SIGINT, SIG_DFL);
    };
    received = 0;
    sigaction(SIGINT, &action, &interrupt);
    sigaction(SIGTERM, &action, &terminate);
  }
  ~StopSignals() {
    sigaction(SIGINT, &interrupt, nullptr);
    sigaction(SIGTERM, &terminate, nullptr);
  }
  StopSignals(const StopSignals &) = delete;
  StopSignals &operator=(const StopSignals &) = delete;

  static inline std::atomic<int> received;

private:
  struct sigaction interrupt = {}, terminate = {};
};

std::string describe(const EpochRecord &record) {
  std::string text = "epoch " + std::to_string(record.epoch) + "  loss " +
                     rounded(record.loss);
  if (record.dev) {
    text += "  dev loss " + rounded(*record.dev->loss);
    for (const Evaluation::Metric &metric : record.dev->metrics)
      text += "  " + metric.name + " " + rounded(metric.value, 4);
  }
  text += "  (" + rounded(record.seconds, 3) + " s, " +
          rounded(std::round(record.examplesPerSecond), 9) + " examples/s";
  if (record.skipped > 0)
    text += ", " + counted(record.skipped, "step") + " skipped";
  return text + ")\n";
}

class Run final : TrainingObserver {
public:
  Run(const Workbench &bench, Trainer &trainer)
      : bench(bench), settings(bench.settings), trainer(trainer),
        progress(trainer.progress()), bar(!settings.quiet),
        ownsOutput(bench.resuming() ||
                   !std::filesystem::exists(settings.output)),
        firstStep(progress.steps) {
    if (!settings.log.empty())
      log.emplace(settings.log, trainer, bench.schema());
  }

  int complete();

private:
  void stepDone(const StepRecord &record) override;
  void epochDone(const EpochRecord &record) override;
  void warn(const std::string &message) override { printDiagnostic(message); }
  bool wantsStop() override {
    return Capture::current ? Capture::current->wantsStop()
                            : StopSignals::received != 0;
  }

  void drawBar(const StepRecord &record);
  void save();
  std::string describeSaved() const;

  const Workbench &bench;
  const Settings &settings;
  Trainer &trainer;
  const Progress &progress;
  ProgressBar bar;
  std::optional<TrainingLog> log;
  /// Whether writing the output would replace nothing but this run's own.
  bool ownsOutput;
  bool unsaved = true;
  int64_t firstStep;
  Clock::time_point started = Clock::now(), lastSave = started;
  Clock::duration saveTime = {};
};

void Run::drawBar(const StepRecord &record) {
  std::string status;
  if (progress.epoch.steps > 0 && progress.steps > firstStep) {
    std::chrono::duration<double> time = Clock::now() - started;
    auto left = int64_t(time.count() / double(progress.steps - firstStep) *
                        double(trainer.plannedSteps() - progress.steps));
    status =
        "loss " +
        rounded(progress.epoch.lossSum / double(progress.epoch.examples), 4) +
        "  " + (left >= 60 ? std::to_string(left / 60) + " min " : "") +
        std::to_string(left % 60) + " s left";
  }
  bar.draw("epoch " + std::to_string(record.epoch),
           double(progress.epoch.position) / double(progress.numExamples),
           status);
}

void Run::stepDone(const StepRecord &record) {
  unsaved = true;
  if (log)
    log->add(record);
  if (bar.due())
    drawBar(record);
  if (settings.checkpointEvery
          ? !record.skipped && record.step % *settings.checkpointEvery == 0
          : Clock::now() - lastSave > checkpointInterval)
    save();
}

void Run::epochDone(const EpochRecord &record) {
  unsaved = true;
  if (log)
    log->add(record);
  if (!settings.checkpointEvery &&
      Clock::now() - lastSave >= workPerSave * saveTime)
    save();
  if (settings.json) {
    Json json;
    writeEpoch(json.beginObject(), record);
    printResult(json.endObject().takeLine());
  } else {
    printResult(describe(record));
  }
}

void Run::save() {
  if (!unsaved)
    return;
  Clock::time_point start = Clock::now();
  if (!settings.output.empty())
    trainer.save(settings.output);
  if (!settings.plot.empty())
    writeFileAtomically(settings.plot, plotHistory(trainer.history()));
  lastSave = Clock::now();
  saveTime = lastSave - start;
  unsaved = false;
  ownsOutput = true;
}

std::string Run::describeSaved() const {
  if (settings.output.empty())
    return "the weights were not saved, as no -o was given";
  bool best = !settings.training.keepBest.empty() && progress.bestEpoch > 0;
  return "saved " + printable(settings.output) +
         (best ? ", with the weights of epoch " +
                     std::to_string(progress.bestEpoch)
               : "");
}

int Run::complete() {
  std::optional<StopSignals> signals;
  if (!Capture::current)
    signals.emplace();
  Trainer::Outcome outcome = Trainer::Outcome::Finished;
  try {
    outcome = trainer.run(*this);
  } catch (const NonFiniteStep &error) {
    if (!ownsOutput || settings.output.empty())
      throw;
    save();
    throw Error(std::string(error.what()) + "\n" + describeSaved() +
                " as it stood before that step");
  }
  save();

  if (outcome == Trainer::Outcome::Stopped) {
    printDiagnostic("stopped after " + counted(progress.steps, "step") + "; " +
                    describeSaved() +
                    (settings.output.empty()
                         ? ""
                         : "\nTo go on, run the same command with --resume."));
    return 128 + StopSignals::received;
  }
  if (outcome == Trainer::Outcome::OutOfPatience)
    bench.note("stopped early: no improvement in " +
               counted(progress.epochs - progress.bestEpoch, "epoch"));
  bench.note(describeSaved());
  return 0;
}

void checkOutputs(const Workbench &bench) {
  const Settings &settings = bench.settings;
  if (settings.output == "-")
    throw UsageError("-o: weights cannot go to standard output; name a file");
  for (const char *flag : {"resume", "checkpoint_every"})
    if (settings.output.empty() && bench.invocation.has(flag))
      throw UsageError("--resume and --checkpoint-every need the weights file "
                       "of the run; name it with -o");

  std::set<std::filesystem::path> taken;
  auto claim = [&](const std::string &path) {
    std::error_code ignored;
    bool special = std::filesystem::is_other(path, ignored);
    if (!path.empty() && !special &&
        !taken
             .insert(std::filesystem::weakly_canonical(
                 std::filesystem::absolute(path), ignored))
             .second)
      throw UsageError(inQuotes(path) + " is named twice; --log and --plot "
                                        "each need a file of their own");
  };
  for (const std::string &path :
       {settings.output, settings.log, settings.plot}) {
    bench.checkOutput(path);
    claim(path);
  }
}

} // namespace

ProgramRequest planTraining(const Workbench &bench) {
  checkOutputs(bench);
  ProgramRequest request =
      gradientRequest(bench.schema(), bench.settings.training.freeze);
  if (request.parameters.empty())
    throw InvalidOption("there is nothing to train: the model has no 'param' "
                        "that is not frozen");
  return request;
}

int runTrain(Workbench &bench) {
  const Settings &settings = bench.settings;
  const Schema &schema = bench.schema();
  ProgramRequest request = planTraining(bench);
  Dataset data =
      bench.read(bench.invocation.data, bench.module->program(request).needs);
  std::optional<Dataset> dev;
  if (!settings.dev.empty())
    dev = bench.read(settings.dev,
                     bench.module->program(evaluationRequest(schema)).needs);
  return trainModel(bench, *bench.makeModel(), data, dev ? &*dev : nullptr);
}

int trainModel(Workbench &bench, Model &model, const Dataset &data,
               const Dataset *dev) {
  const Settings &settings = bench.settings;
  ThreadPool pool(settings.threads);
  Trainer trainer(model, data, dev, settings.training, pool);
  if (bench.resuming()) {
    trainer.resume(*bench.weights);
    bench.note("resuming " + printable(settings.output) + " after " +
               counted(trainer.progress().steps, "step"));
  }
  bench.weights.reset();
  int status = Run(bench, trainer).complete();
  bench.settings.training.firstEpoch +=
      std::ssize(trainer.history()) + (status != 0 ? 1 : 0);
  if (&trainer.keptParameters() != &model.parameters)
    model.parameters.assign(trainer.keptParameters());
  return status;
}

} // namespace espalier::commands
