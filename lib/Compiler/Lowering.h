// Takes one of a model's programs at a time through the stages.

#ifndef ESPALIER_LIB_COMPILER_LOWERING_H
#define ESPALIER_LIB_COMPILER_LOWERING_H

#include "ParsedModel.h"
#include "Target/Accelerator.h"
#include "Target/Processor.h"

namespace espalier {

/// Everything here throws `Error`.
class Lowering {
public:
  Lowering(const ModelFile &file, const CompileOptions &options,
           const Processor &processor, const WarningHandler &warn);

  const Schema &schema() const { return source.schema(); }

  /// Defines `pack`, `forward` and `backward`, and fills in the rest of
  /// `program`. For a GPU it gives null, and all is in `program`.
  std::unique_ptr<llvm::Module> compile(const ProgramRequest &request,
                                        Program &program,
                                        llvm::LLVMContext &context);
  std::string print(const ProgramRequest &request, Stage stage);

private:
  /// Stops at the stage or, for a later one, at the LLVM dialect.
  void lower(mlir::ModuleOp module, const ProgramRequest &request, Stage stage,
             Program &program);
  std::unique_ptr<llvm::Module> toLLVM(const ProgramRequest &request,
                                       Program &program,
                                       llvm::LLVMContext &context);

  CompileOptions options;
  const Processor &processor;
  std::optional<Accelerator> accelerator; ///< For a GPU target.
  ParsedModel source;
};

/// Passes each warning on once: code is copied for constructors, directions and
/// programs.
WarningHandler withoutRepeats(WarningHandler warn);

} // namespace espalier

#endif
