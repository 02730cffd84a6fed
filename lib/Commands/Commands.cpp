// Runs the chosen command, and turns each kind of failure into its exit status.

#include "espalier/Commands/Commands.h"

#include "Arguments.h"
#include "Console.h"
#include "Executable.h"
#include "ProfileReport.h"
#include "Workbench.h"
#include "espalier/Support/Text.h"

#include <csignal>

namespace espalier {
namespace {

using namespace commands;

int runCommand(Workbench &bench) {
  switch (bench.invocation.command) {
  case Command::Check:
    return runCheck(bench);
  case Command::Train:
    return runTrain(bench);
  case Command::Eval:
    return runEval(bench);
  case Command::Predict:
    return runPredict(bench);
  case Command::Grad:
    return runGrad(bench);
  case Command::Inspect:
    return runInspect(bench);
  case Command::Build:
    return runBuild(bench);
  case Command::Devices:
    break;
  }
  return 1;
}

int runInvocation(const Host &host, const Invocation &invocation) {
  if (invocation.command == Command::Devices)
    return runDevices(invocation);
  if (host.builtWith)
    refuseRecompiling(*host.builtWith, invocation);
  try {
    Workbench bench(host, invocation);
    int status = runCommand(bench);
    if (bench.profile)
      printDiagnostic(describeProfile(*bench.profile, invocation.model));
    return status;
  } catch (const InvalidOption &error) {
    // The flags are well formed by now, so it is the model that does not fit.
    throw Error(printable(invocation.model) + ": error: " + error.what());
  }
}

} // namespace

int runCommandLine(const Host &host, int argc, const char *const *argv) {
  // A write past `ulimit -f` then fails as it would on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    std::optional<Invocation> invocation = parseArguments(host, argc, argv);
    return invocation ? runInvocation(host, *invocation) : 0;
  } catch (const UsageError &error) {
    printDiagnostic(host.name + ": error: " + error.what() + "\nRun '" +
                    host.name + " --help' for the commands and their flags.");
    return 2;
  } catch (const Error &error) {
    std::string_view message = error.what();
    printDiagnostic(message.starts_with("error: ")
                        ? host.name + ": " + error.what()
                        : message);
  } catch (const std::bad_alloc &) {
    printDiagnostic(host.name + ": error: out of memory; use less data, a "
                                "smaller model or fewer threads");
  } catch (const std::exception &error) {
    printDiagnostic(host.name + ": error: " + error.what());
  }
  return 1;
}

} // namespace espalier
