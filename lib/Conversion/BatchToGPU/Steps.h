// The code for each kind of task.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOGPU_STEPS_H
#define ESPALIER_LIB_CONVERSION_BATCHTOGPU_STEPS_H

#include "LaunchGroups.h"

namespace espalier::gpu {

void emitRows(TaskCode &code, batch::RowsOp step);
void emitProduct(TaskCode &code, const Task &task);

/// One thread adds to each element of a gradient, in the order of the rows, so
/// the sums need no atomics and come out the same in every run.
void emitOuterSum(TaskCode &code, batch::OuterSumOp op);
void emitRowSum(TaskCode &code, batch::RowSumOp op);

/// Adds the optimiser's two kernels to a module.
void emitOptimizer(DeviceLayout &layout, mlir::Block &module,
                   mlir::Location loc);

} // namespace espalier::gpu

#endif
