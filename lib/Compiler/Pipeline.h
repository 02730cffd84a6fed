// The passes that lead from each stage to the next.

#ifndef ESPALIER_LIB_COMPILER_PIPELINE_H
#define ESPALIER_LIB_COMPILER_PIPELINE_H

#include "Target/Accelerator.h"

#include "espalier/Conversion/Passes.h"
#include "espalier/Model/CompileOptions.h"

namespace espalier {

/// Tidies the front end's output, and splits its cases by constructor.
mlir::LogicalResult tidyTree(mlir::ModuleOp module);

/// Removes what the entry points do not need.
mlir::LogicalResult pruneTree(mlir::ModuleOp module);

/// Moves code to where it runs least, and then differentiates.
mlir::LogicalResult lowerToAdjoint(mlir::ModuleOp module,
                                   const CompileOptions &options,
                                   const ProgramRequest &request);

mlir::LogicalResult lowerToBatch(mlir::ModuleOp module,
                                 const CompileOptions &options);

/// Down to the LLVM dialect. Fills in the memory that `program` needs.
mlir::LogicalResult lowerToLLVM(mlir::ModuleOp module,
                                const BatchToCPUOptions &options,
                                Program &program);

/// Gives each addition that could collide with another row's a slot of its own.
mlir::LogicalResult separateAdditions(mlir::ModuleOp module);

/// As `lowerToLLVM`, to kernels. Fills in `Program::device` but for its binary.
mlir::LogicalResult lowerToKernels(mlir::ModuleOp module,
                                   const BatchToGPUOptions &options,
                                   const Accelerator &accelerator,
                                   Program &program);

/// The transformations that are on.
Tuning tuningOf(const CompileOptions &options);

} // namespace espalier

#endif
