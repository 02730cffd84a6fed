// The processor that code is compiled for, and LLVM's back end for it.

#ifndef ESPALIER_LIB_COMPILER_PROCESSOR_H
#define ESPALIER_LIB_COMPILER_PROCESSOR_H

#include "espalier/Conversion/Passes.h"
#include "espalier/Runtime/InstructionSet.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace espalier {

class Processor {
public:
  /// By one of LLVM's names for x86-64 or AArch64, or this machine's if that is
  /// empty. Throws `Error`.
  Processor(const std::string &name, bool plain);
  ~Processor();
  Processor(const Processor &) = delete;
  Processor &operator=(const Processor &) = delete;

  /// Its vector registers, for the kernel generator.
  BatchToCPUOptions vectors(bool fuse) const;

  InstructionSet instructions() const;

  /// Makes it the module's target.
  void adopt(llvm::Module &module) const;
  /// Optimised LLVM IR from the LLVM dialect, or null after a diagnostic.
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module,
                                          llvm::LLVMContext &context) const;
  /// Assembly, or else the bytes of an object file.
  std::string emit(llvm::Module &module, bool assembly) const;

private:
  bool has(const std::string &feature) const;

  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace espalier

#endif
