// The passes that lead from each stage to the next.

#include "Pipeline.h"

#include "Target/Accelerator.h"

#include "espalier/Autodiff/Passes.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace espalier {

using Probe = ProgramRequest::Probe;

Plan::Plan(const CompileOptions &options, ProgramRequest request,
           const BatchToCPUOptions &vectors)
    : plain(options.plain || request.probe != Probe::None),
      tuning(plain ? Tuning{false, false, false, false, false, false, false,
                            false, false}
                   : options.tuning),
      // Faults are traced on the CPU, since the tracer numbers the nodes in the
      // order that one thread visits them.
      target(request.probe == Probe::Faults ? Target::CPU : options.target),
      persistent(options.persistent && target == Target::CUDA),
      request(std::move(request)), vectors(vectors) {
  this->vectors.fuse = tuning.fuse;
}

static void addCleanUp(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addPruning(OpPassManager &passes) {
  passes.addPass(tree::createPrune());
  addCleanUp(passes);
}

static bool hasLanes(const Plan &plan) {
  return plan.target == Target::CPU && plan.tuning.lanes && plan.tuning.fuse &&
         !plan.request.byNode;
}

/// Two stages ask this, since the first readies the program for the second.
static bool hasPositionsInLanes(const Plan &plan) {
  return plan.tuning.tile && hasLanes(plan);
}

void addTreeStage(OpPassManager &passes, const Plan &) {
  passes.addPass(tree::createSpecialize());
  addPruning(passes);
}

void addPrunedStage(OpPassManager &passes, const Plan &plan) {
  if (plan.request.probe == Probe::Values)
    passes.addPass(tree::createLabelProbes());
  passes.addPass(tree::createMarkUndefined());
  addCleanUp(passes);
  addPruning(passes);
}

void addAdjointStage(OpPassManager &passes, const Plan &plan) {
  const ProgramRequest &request = plan.request;
  const Tuning &tuning = plan.tuning;
  // `--by-node` credits a gradient to the node that computes it, so code must
  // stay at its node.
  bool mayMove = !plan.plain && !request.byNode;
  if (request.holdStopped) {
    passes.addPass(tree::createHoldStopped());
    addPruning(passes);
  }
  if (mayMove) {
    passes.addPass(tree::createInlineMaps());
    passes.addPass(createCSEPass());
  }
  if (tuning.hoist && hasPositionsInLanes(plan))
    passes.addPass(tree::createFindAxis());
  bool onCPU = plan.target == Target::CPU;
  // These leave functions of the weights, which deriving and sharing take away.
  if (mayMove && tuning.hoist && tuning.share) {
    passes.addPass(tree::createInlineWeights());
    addPruning(passes);
    if (onCPU && tuning.logSpace) {
      passes.addPass(tree::createFactorLogSums());
      addCleanUp(passes);
    }
  }
  auto exposeWeights = [&] {
    if (!mayMove || !tuning.split)
      return;
    passes.addPass(tree::createExposeWeights());
    addCleanUp(passes);
  };
  exposeWeights();
  if (mayMove && tuning.hoist) {
    passes.addPass(tree::createDeriveWeights());
    addCleanUp(passes);
    exposeWeights();
  }
  passes.addPass(tree::createHoistReductions({request.byNode}));
  if (mayMove && tuning.hoist) {
    passes.addPass(tree::createHoistMembers());
    addCleanUp(passes);
  }
  passes.addPass(tree::createSpecialize());
  addPruning(passes);
  if (mayMove && onCPU && tuning.merge)
    passes.addPass(tree::createMergeCases());
  if (mayMove && tuning.share) {
    passes.addPass(tree::createShareRows());
    if (onCPU && tuning.split) {
      addCleanUp(passes);
      passes.addPass(tree::createShareLeaves());
    }
    addPruning(passes);
  }
  if (mayMove && tuning.hoist) {
    passes.addPass(tree::createHoistProducts());
    addCleanUp(passes);
  }
  if (mayMove && tuning.hoist) {
    bool lanes = hasPositionsInLanes(plan);
    if (lanes)
      passes.addPass(tree::createLookUpLetters());
    passes.addPass(tree::createSplitAxis({lanes}));
  }
  if (tuning.split)
    passes.addPass(tree::createSkipEmptySums({/*tables=*/onCPU}));
  if (mayMove && tuning.fuse) {
    passes.addPass(tree::createUnrollPairs());
    addCleanUp(passes);
  }
  passes.addPass(tree::createPlanRosters({/*everywhere=*/plan.plain}));
  if (onCPU && tuning.split && tuning.fuse) {
    passes.addPass(tree::createFormAttention());
    addCleanUp(passes);
  }
  if (request.differentiate < 0)
    return;
  if (!plan.plain)
    passes.addPass(tree::createExpandLosses({/*early=*/true}));
  passes.addPass(autodiff::createAdjoint({/*linkOrigins=*/!plan.plain}));
  passes.addPass(autodiff::createSaveValues());
  passes.addPass(createCanonicalizerPass());
  passes.addPass(autodiff::createDropReached());
  passes.addPass(createCanonicalizerPass());
  addPruning(passes);
}

void addBatchedStage(OpPassManager &passes, const Plan &plan) {
  passes.addPass(tree::createExpandLosses());
  addCleanUp(passes);
  passes.addPass(createTreeToBatch());
  if (plan.tuning.hoist) {
    passes.addPass(batch::createShareAdjoints());
    passes.addPass(createCanonicalizerPass());
  }
  if (hasLanes(plan))
    passes.addPass(batch::createChooseLanes());
  if (hasPositionsInLanes(plan))
    passes.addPass(batch::createTilePositions());
  bool tables = plan.target == Target::CPU;
  if (plan.tuning.defer)
    passes.addPass(batch::createDeferWeightGradients({tables}));
  if (plan.tuning.split)
    passes.addPass(batch::createSplitProducts({tables}));
  addCleanUp(passes);
  if (plan.request.probe == Probe::Values)
    passes.addPass(batch::createExportProbes());
  if (plan.request.probe == Probe::Faults)
    passes.addPass(batch::createTraceFaults());
  if (plan.target != Target::CPU) {
    passes.addPass(batch::createSegmentSums());
    addCleanUp(passes);
    passes.addPass(createPlanKernels({plan.tuning.fuse, plan.persistent}));
  }
}

void addLLVMStage(OpPassManager &passes, const Plan &plan) {
  bool onDevice = plan.target != Target::CPU;
  if (onDevice)
    passes.addPass(plan.program ? createBatchToGPU(*plan.program)
                                : createBatchToGPU());
  else
    passes.addPass(plan.program ? createBatchToCPU(plan.vectors, *plan.program)
                                : createBatchToCPU(plan.vectors));
  // Before CSE, which would give one constant both free uses and others.
  if (!onDevice && plan.tuning.merge)
    passes.addPass(createMergeFunctions());
  passes.addPass(createCSEPass());
  passes.addPass(arith::createArithExpandOpsPass());
  passes.addPass(createSCFToControlFlowPass());
  if (onDevice)
    passes.addPass(createLowerKernels(plan.target));
  passes.addPass(createConvertToLLVMPass());
  if (onDevice)
    passes.addPass(createReconcileUnrealizedCastsPass());
}

} // namespace espalier
