// Spares buffers with large rows the passes that only copy data or clear.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_LARGEROWS_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_LARGEROWS_H

#include "FrameCode.h"

namespace espalier::cpu {

/// Whether a store is left out, because its value is a field or zeros and
/// whoever loads the row can read that in its place.
bool isForwarded(const Workspace &workspace, batch::StoreOp store);

/// For a buffer that is never cleared, the address of a row's byte that says
/// whether anything has been added to it. Until then the row stands for zeros.
std::optional<Ptr> addedFlagOf(FrameCode &code, mlir::Value buffer, Expr row);

/// Where the elements of a buffer's row can be read, in the buffer's layout.
Ptr contentsOf(FrameCode &code, mlir::Value buffer, Expr row);

} // namespace espalier::cpu

#endif
