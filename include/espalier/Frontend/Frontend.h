// From Espalier source to the tree dialect.

#ifndef ESPALIER_FRONTEND_FRONTEND_H
#define ESPALIER_FRONTEND_FRONTEND_H

#include "espalier/Model/CompileOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace espalier {

/// Parses and checks the main buffer of `sources`, and emits the model. Faults
/// go to the context's diagnostic engine, at file, line and column; the result
/// is then null.
mlir::OwningOpRef<mlir::ModuleOp> importModel(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const CompileOptions &options);

} // namespace espalier

#endif
