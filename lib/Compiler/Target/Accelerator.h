// LLVM's back ends for kernels: PTX for CUDA, and SPIR-V for OpenCL.

#ifndef ESPALIER_LIB_COMPILER_TARGET_ACCELERATOR_H
#define ESPALIER_LIB_COMPILER_TARGET_ACCELERATOR_H

#include "Backend.h"

#include "espalier/Model/Target.h"

#include "mlir/Pass/Pass.h"

namespace espalier {

class Accelerator : public Backend {
public:
  explicit Accelerator(Target target);

  /// What the driver loads.
  std::string binaryOf(llvm::Module &module) const {
    return emit(module, /*assembly=*/target == Target::CUDA);
  }

private:
  void adapt(llvm::Module &module) const override;

  Target target;
};

/// Lowers what is left of the gpu dialect, and dissolves the `gpu.module`.
std::unique_ptr<mlir::Pass> createLowerKernels(Target target);

} // namespace espalier

#endif
