// The link between a forward op and its recomputations in adjoint regions.

#ifndef ESPALIER_LIB_AUTODIFF_REVERSE_ORIGINS_H
#define ESPALIER_LIB_AUTODIFF_REVERSE_ORIGINS_H

#include "espalier/Dialect/Tree/IR/Tree.h"

namespace espalier::autodiff {

/// Numbers the ops that are better saved than recomputed. Their clones keep the
/// number, by which `--tree-save-values` finds them.
void markOrigins(tree::ProgramOp program);

} // namespace espalier::autodiff

#endif
