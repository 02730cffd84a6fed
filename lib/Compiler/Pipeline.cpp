// The passes that lead from each stage to the next.

#include "Pipeline.h"

#include "espalier/Autodiff/Passes.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace espalier {

static LogicalResult run(ModuleOp module,
                         function_ref<void(PassManager &)> add) {
  PassManager passes(module.getContext());
#ifdef NDEBUG
  passes.enableVerifier(false);
#endif
  add(passes);
  return passes.run(module);
}

static void addCleanUp(PassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addPruning(PassManager &passes) {
  passes.addPass(tree::createPrune());
  addCleanUp(passes);
}

/// Leaves generated code with only the ops that have a form in LLVM.
static void addFlattening(PassManager &passes) {
  passes.addPass(createCSEPass());
  passes.addPass(arith::createArithExpandOpsPass());
  passes.addPass(createSCFToControlFlowPass());
}

Tuning tuningOf(const CompileOptions &options) {
  return options.plain ? Tuning{false, false, false, false, false}
                       : options.tuning;
}

LogicalResult tidyTree(ModuleOp module) {
  return run(module, [](PassManager &passes) {
    passes.addPass(tree::createSpecialize());
    addPruning(passes);
  });
}

LogicalResult pruneTree(ModuleOp module) {
  return run(module, [](PassManager &passes) {
    passes.addPass(tree::createMarkUndefined());
    addCleanUp(passes);
    addPruning(passes);
  });
}

LogicalResult lowerToAdjoint(ModuleOp module, const CompileOptions &options,
                             const ProgramRequest &request) {
  // Code that moves to another row would take its credit along.
  bool mayMove = !options.plain && !request.byNode;
  Tuning tuning = tuningOf(options);
  return run(module, [&](PassManager &passes) {
    if (request.holdStopped) {
      passes.addPass(tree::createHoldStopped());
      addPruning(passes);
    }
    if (mayMove) {
      passes.addPass(tree::createInlineMaps());
      passes.addPass(createCSEPass());
    }
    auto exposeWeights = [&] {
      if (!mayMove || !tuning.split)
        return;
      passes.addPass(tree::createExposeWeights());
      addCleanUp(passes);
    };
    exposeWeights();
    if (mayMove && tuning.hoist) {
      passes.addPass(tree::createDeriveWeights(
          {/*onlyRemark=*/options.target != Target::CPU}));
      addCleanUp(passes);
      exposeWeights();
    }
    passes.addPass(tree::createHoistReductions({request.byNode}));
    passes.addPass(tree::createSpecialize());
    addPruning(passes);
    if (mayMove && tuning.share) {
      passes.addPass(tree::createShareRows());
      addPruning(passes);
    }
    if (mayMove && tuning.hoist) {
      passes.addPass(tree::createHoistProducts());
      addCleanUp(passes);
    }
    if (tuning.split)
      passes.addPass(tree::createSkipEmptySums());
    if (mayMove && tuning.fuse) {
      passes.addPass(tree::createUnrollPairs());
      addCleanUp(passes);
    }
    if (request.differentiate < 0)
      return;
    passes.addPass(autodiff::createAdjoint({/*linkOrigins=*/!options.plain}));
    passes.addPass(autodiff::createSaveValues());
    passes.addPass(createCanonicalizerPass());
    passes.addPass(autodiff::createDropReached());
    passes.addPass(createCanonicalizerPass());
    addPruning(passes);
  });
}

LogicalResult lowerToBatch(ModuleOp module, const CompileOptions &options) {
  Tuning tuning = tuningOf(options);
  return run(module, [&](PassManager &passes) {
    passes.addPass(tree::createExpandLosses());
    addCleanUp(passes);
    passes.addPass(createTreeToBatch());
    if (tuning.defer)
      passes.addPass(batch::createDeferWeightGradients());
    if (tuning.split)
      passes.addPass(batch::createSplitProducts());
    addCleanUp(passes);
  });
}

LogicalResult lowerToLLVM(ModuleOp module, const BatchToCPUOptions &options,
                          Program &program) {
  return run(module, [&](PassManager &passes) {
    passes.addPass(createBatchToCPU(options, program));
    addFlattening(passes);
    passes.addPass(createConvertToLLVMPass());
  });
}

LogicalResult separateAdditions(ModuleOp module) {
  return run(module, [](PassManager &passes) {
    passes.addPass(batch::createSegmentSums());
    addCleanUp(passes);
  });
}

LogicalResult lowerToKernels(ModuleOp module, const BatchToGPUOptions &options,
                             const Accelerator &accelerator, Program &program) {
  auto generate = [&](PassManager &passes) {
    passes.addPass(createBatchToGPU(options, program));
    addFlattening(passes);
  };
  auto finish = [](PassManager &passes) {
    passes.addPass(createConvertToLLVMPass());
    passes.addPass(createReconcileUnrealizedCastsPass());
  };
  return success(succeeded(run(module, generate)) &&
                 succeeded(accelerator.lowerKernels(module)) &&
                 succeeded(run(module, finish)));
}

} // namespace espalier
