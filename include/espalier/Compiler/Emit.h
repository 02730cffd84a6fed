// Compiles a model ahead of time: an executable, a shared library or an object.

#ifndef ESPALIER_COMPILER_EMIT_H
#define ESPALIER_COMPILER_EMIT_H

#include "espalier/Compiler/Compiler.h"
#include "espalier/Model/Binary.h"

namespace espalier {

/// Throws `Error`.
Binary emitBinary(const std::string &path, const CompileOptions &options,
                  const BinaryOptions &binary, const WarningHandler &warn);

} // namespace espalier

#endif
