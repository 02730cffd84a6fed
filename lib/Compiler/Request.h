// What the runtime must know of the program that it requested.

#ifndef ESPALIER_LIB_COMPILER_REQUEST_H
#define ESPALIER_LIB_COMPILER_REQUEST_H

#include "espalier/Model/Module.h"

#include "mlir/IR/BuiltinOps.h"

namespace espalier {

/// The data that a program in the tree dialect reads.
Needs needsOf(mlir::ModuleOp module);

/// The parameters whose gradients a differentiated program adds to.
std::vector<int> reachedParameters(mlir::ModuleOp module, const Schema &schema);

/// Renumbers what the lowering says of a program as the request has it.
void matchRequest(Program &program, const Schema &schema,
                  const ProgramRequest &request);

} // namespace espalier

#endif
