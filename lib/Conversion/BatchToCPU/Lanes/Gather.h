// Copies the fields of examples that are alike to where lanes read them whole.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_GATHER_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_LANES_GATHER_H

#include "BatchToCPU/FrameCode.h"

namespace espalier::cpu {

/// Where the result of a `tree.field` or a `tree.has` lies for a vector of
/// copies. Empty if the op must read the dataset itself, as it does for a field
/// that only some nodes have.
std::optional<Ptr> gatheredAt(FrameCode &code, mlir::Operation *op, Expr row,
                              Expr copy);

/// Fills the body of the function that gathers them, once every step has been
/// emitted.
void emitGathering(FrameCode &code);

} // namespace espalier::cpu

#endif
