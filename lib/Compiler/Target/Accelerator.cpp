// LLVM's back ends for kernels: PTX for CUDA, and SPIR-V for OpenCL.

#include "Accelerator.h"

#include "espalier/Support/Error.h"

#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

namespace espalier {

Accelerator::Accelerator(Target target) : target(target) {
  bool cuda = target == Target::CUDA;
  llvm::Triple triple(cuda ? "nvptx64-nvidia-cuda"
                           : "spirv64v1.2-unknown-unknown");
  std::string why;
  const llvm::Target *found = llvm::TargetRegistry::lookupTarget(triple, why);
  if (!found)
    throw Error(std::string("error: this LLVM cannot compile for --target ") +
                nameOf(target) + ": " + why);
  // The driver compiles PTX for its own GPU, from Volta on. An OpenCL driver
  // optimises SPIR-V itself, and reads it best as it is written.
  machine.reset(found->createTargetMachine(
      triple, cuda ? "sm_70" : "", cuda ? "+ptx70" : "", {}, std::nullopt,
      std::nullopt,
      cuda ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));
  pipeline = cuda ? "default<O2>" : "function(early-cse,dce)";
}

/// Left to itself, ptxas spills registers to make room for more workgroups.
void Accelerator::adapt(llvm::Module &module) const {
  for (llvm::Function &kernel : module)
    if (target == Target::CUDA && !kernel.isDeclaration())
      kernel.addFnAttr("nvvm.minctasm", "2");
}

} // namespace espalier
