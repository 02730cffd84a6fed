// The two ways out for kernels: PTX for CUDA, and SPIR-V for OpenCL.

#include "Accelerator.h"

#include "espalier/Dialect/Expr.h"
#include "espalier/Dialect/Tree/IR/Model.h"
#include "espalier/Support/Error.h"

#include "mlir/Conversion/GPUToLLVMSPV/GPUToLLVMSPVPass.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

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

/// Makes an id count down from the end of its range.
template <typename IdOp, typename SizeOp>
static void reverse(ModuleOp module) {
  module.walk([](IdOp id) {
    Emitter builder(id.getLoc(), id->getNextNode());
    Expr size(builder, SizeOp::create(builder, id.getDimension()));
    Value reversed = size - 1 - Expr(builder, id);
    id.getResult().replaceAllUsesExcept(reversed, reversed.getDefiningOp());
  });
}

/// The stock barrier orders only workgroup memory, where CUDA's orders all.
static void fenceGlobalMemory(ModuleOp module) {
  constexpr int localAndGlobal = 3;
  module.walk([&](LLVM::CallOp call) {
    if (call.getCallee() != "_Z7barrierj")
      return;
    OpBuilder builder(call);
    call.setOperand(0, LLVM::ConstantOp::create(builder, call.getLoc(),
                                                builder.getI32Type(),
                                                localAndGlobal));
  });
}

LogicalResult Accelerator::lowerKernels(ModuleOp module) const {
  MLIRContext *context = module.getContext();
  context->loadDialect<NVVM::NVVMDialect>();
  // PoCL runs threads and workgroups in order, which would hide a race.
  if (std::getenv("ESPALIER_REVERSE_THREADS")) {
    reverse<gpu::ThreadIdOp, gpu::BlockDimOp>(module);
    reverse<gpu::BlockIdOp, gpu::GridDimOp>(module);
  }
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  if (target == Target::CUDA)
    populateGpuToNVVMConversionPatterns(converter, patterns);
  else
    populateGpuToLLVMSPVConversionPatterns(converter, patterns);
  // The stock passes would also turn square roots into calls of libdevice,
  // which comes with the toolkit and not with the driver.
  ConversionTarget legal(*context);
  legal.markUnknownOpDynamicallyLegal([](Operation *op) {
    return !isa<gpu::GPUDialect>(op->getDialect()) || isa<gpu::GPUModuleOp>(op);
  });
  auto kernels = tree::onlyOp<gpu::GPUModuleOp>(module);
  if (failed(applyPartialConversion(kernels, legal, std::move(patterns))))
    return failure();
  module.getBody()->getOperations().splice(module.getBody()->end(),
                                           kernels.getBody()->getOperations());
  kernels.erase();
  fenceGlobalMemory(module);
  return success();
}

} // namespace espalier
