// The variants of the plain path that let the runtime see into a program.

#ifndef ESPALIER_LIB_COMPILER_PROBES_H
#define ESPALIER_LIB_COMPILER_PROBES_H

#include "espalier/Model/Module.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

namespace espalier {

class ParsedModel;

/// Shows the runtime every node column, with its adjoint.
class ColumnProbes {
public:
  /// Gives each node column of a tree program a label of its own, by which
  /// its buffer and its adjoint's are found later.
  explicit ColumnProbes(mlir::ModuleOp module);

  /// Exports those that the batch program still has.
  void exportFrom(mlir::ModuleOp module, Program &program) const;

private:
  std::vector<ProbeDecl> columns;
};

/// Makes a plain batch program trace each number that is not finite back to
/// the operation and the node that it came from. See Runtime/Fault.h.
void traceFaults(mlir::ModuleOp module, ParsedModel &source, Program &program);

/// Adds a probe to the program, and exports its buffer.
void addProbe(mlir::Value buffer, ProbeDecl probe, Program &program);

} // namespace espalier

#endif
