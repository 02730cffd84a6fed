// The buffers through which the runtime sees into a program.

#ifndef ESPALIER_DIALECT_BATCH_TRANSFORMS_PROBES_H
#define ESPALIER_DIALECT_BATCH_TRANSFORMS_PROBES_H

#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Model/Module.h"

namespace espalier::batch {

/// Of a `batch.program`: for each site of a fault, a location that is named by
/// what the fault's note says.
inline constexpr llvm::StringLiteral sitesAttrName = "sites";

/// Exports a buffer as its program's next probe.
void addProbe(mlir::Value buffer, ProbeDecl::Kind kind,
              llvm::StringRef name = "");

/// In the order of their numbers, and as yet without their buffers.
std::vector<ProbeDecl> describeProbes(ProgramOp program);

} // namespace espalier::batch

#endif
