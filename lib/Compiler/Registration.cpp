// The dialects and passes of the compiler.

#include "espalier/Compiler/Registration.h"

#include "espalier/Autodiff/Differentiable.h"
#include "espalier/Autodiff/Passes.h"
#include "espalier/Conversion/Passes.h"
#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace espalier {

void registerDialects(DialectRegistry &registry) {
  registry.insert<tree::TreeDialect, batch::BatchDialect, arith::ArithDialect,
                  math::MathDialect, scf::SCFDialect, cf::ControlFlowDialect,
                  vector::VectorDialect, gpu::GPUDialect, LLVM::LLVMDialect>();
  autodiff::registerRules(registry);

  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
  registerConvertMathToLLVMInterface(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void registerPasses() {
  registerTransformsPasses();
  tree::registerTreePasses();
  autodiff::registerAutodiffPasses();
  batch::registerBatchPasses();
  espalier::registerConversionPasses();
}

} // namespace espalier
