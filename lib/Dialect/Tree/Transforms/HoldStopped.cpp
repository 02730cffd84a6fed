// Computes stop_gradient's argument from the held parameters and data.

#include "Slice.h"

#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_HOLDSTOPPED
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct HoldStopped : impl::HoldStoppedBase<HoldStopped> {
  void runOnOperation() override;
};
} // namespace

static void readHeldValues(Operation *root) {
  root->walk([](Operation *op) {
    if (auto param = dyn_cast<ParamOp>(op))
      param.setHeld(true);
    if (auto field = dyn_cast<FieldOp>(op))
      field.setHeld(true);
  });
}

/// Recomputes a stopped value from the held twins of the columns.
static void hold(StopGradientOp stop, const IRMapping &twins) {
  Slice slice(stop->getParentOfType<CaseOp>(), {stop.getInput()},
              llvm::IsaPred<BlockArgument>);
  OpBuilder builder(stop);
  IRMapping copies = twins;
  for (Operation *op : slice.ops)
    readHeldValues(builder.clone(*op, copies));
  stop.getInputMutable().assign(copies.lookupOrDefault(stop.getInput()));
}

void HoldStopped::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  // Every sweep gets a twin, a copy that reads the held values. Pruning later
  // removes the twins that nothing reads.
  IRMapping twins;
  for (Sweep sweep : sweepsOf(program)) {
    IRMapping copies = twins;
    Operation *twin =
        OpBuilder(sweep.operation()).clone(*sweep.operation(), copies);
    readHeldValues(twin);
    twins.map(sweep->getResults(), twin->getResults());
    twins.map(sweep.body().getArguments(), twin->getResults());
    SmallVector<StopGradientOp> stops;
    sweep->walk([&](StopGradientOp stop) { stops.push_back(stop); });
    for (StopGradientOp stop : stops)
      hold(stop, twins);
  }
}

} // namespace espalier::tree
