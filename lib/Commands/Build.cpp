// `build`: the model at a stage of the compiler.

#include "Console.h"
#include "Workbench.h"
#include "espalier/Data/Files.h"

#include <algorithm>

namespace espalier::commands {

int runBuild(Workbench &bench) {
  const Settings &settings = bench.settings;
  // In the order of EmitStage.
  const std::vector<std::string> stages = {"tree", "adjoint", "batched", "llvm",
                                           "asm"};
  auto stage = std::ranges::find(stages, settings.emit);
  if (stage == stages.end())
    throw Error("error: --emit " + settings.emit +
                " is not supported yet; use --emit " +
                listAlternatives(stages));
  bool prints = settings.output.empty() || settings.output == "-";
  if (!prints)
    bench.checkOutput(settings.output);

  std::string text = bench.host.print(
      bench.invocation.model, settings.compile,
      EmitStage(stage - stages.begin()),
      [&](const std::string &warning) { bench.warn(warning); });
  if (prints)
    printResult(text);
  else
    writeFileAtomically(settings.output, text);
  return 0;
}

} // namespace espalier::commands
