// Cuts a model down to the program that a command asks for.

#ifndef ESPALIER_LIB_COMPILER_REQUEST_H
#define ESPALIER_LIB_COMPILER_REQUEST_H

#include "espalier/Model/Module.h"

#include "mlir/IR/BuiltinOps.h"

namespace espalier {

/// Keeps the requested entry points, in their order, and asks for the gradient.
void applyRequest(mlir::ModuleOp module, const ProgramRequest &request);

/// The data that a program in the tree dialect reads.
Needs needsOf(mlir::ModuleOp module);

/// Renumbers what the lowering says of a program as the request has it.
void matchRequest(Program &program, const Schema &schema,
                  const ProgramRequest &request);

} // namespace espalier

#endif
