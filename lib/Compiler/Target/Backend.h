// One of LLVM's back ends, with the passes that come before it.

#ifndef ESPALIER_LIB_COMPILER_TARGET_BACKEND_H
#define ESPALIER_LIB_COMPILER_TARGET_BACKEND_H

#include "mlir/IR/BuiltinOps.h"

#include <memory>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace espalier {

class Backend {
public:
  virtual ~Backend();
  Backend(const Backend &) = delete;
  Backend &operator=(const Backend &) = delete;

  /// Makes it the module's target.
  void adopt(llvm::Module &module) const;
  /// Optimised LLVM IR from the LLVM dialect, or null after a diagnostic.
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module,
                                          llvm::LLVMContext &context) const;
  /// Assembly, or else the bytes of an object file.
  std::string emit(llvm::Module &module, bool assembly) const;

protected:
  Backend();
  /// Sees the IR before the passes do.
  virtual void adapt(llvm::Module &) const {}

  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::StringRef pipeline; ///< As `opt -passes` takes it, or empty.
};

} // namespace espalier

#endif
