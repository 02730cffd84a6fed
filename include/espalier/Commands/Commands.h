// The commands, as the driver and any program that embeds a model run them.

#ifndef ESPALIER_COMMANDS_COMMANDS_H
#define ESPALIER_COMMANDS_COMMANDS_H

#include "espalier/Model/Binary.h"
#include "espalier/Model/CompileOptions.h"
#include "espalier/Model/Module.h"

#include <functional>
#include <memory>

namespace espalier {

/// What `build --emit` can print.
enum class EmitStage : uint8_t {
  Tree,
  Adjoint,
  Batched,
  LLVM,
  Assembly,
  Kernels
};

/// The program that the commands run in.
struct Host {
  using Warn = std::function<void(const std::string &)>;

  std::string name; ///< As the user types it.
  /// If empty, each command begins with MODEL.esp. Otherwise the model is built
  /// in, and diagnostics call it this.
  std::string builtInModel;
  /// Of a built-in model. Flags that would change them are refused.
  const CompileOptions *builtWith = nullptr;
  /// A safetensors file that stands in for `--weights`, or no bytes.
  std::string_view builtInWeights;

  /// These throw `Error`.
  std::function<std::unique_ptr<Module>(
      const std::string &model, const CompileOptions &options, const Warn &)>
      load;
  /// Without these two, there is no `build` command.
  std::function<std::string(const std::string &model,
                            const CompileOptions &options, EmitStage stage,
                            const Warn &)>
      print;
  std::function<Binary(const std::string &model, const CompileOptions &options,
                       const BinaryOptions &binary, const Warn &)>
      emit;
};

/// Runs a command line, and returns the exit status.
int runCommandLine(const Host &host, int argc, const char *const *argv);

} // namespace espalier

#endif
