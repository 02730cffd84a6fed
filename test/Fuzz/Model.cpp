// Fuzzes the lexer, the parser and the checker.

#include "Targets.h"

#include "espalier/Frontend/Frontend.h"

#include "mlir/IR/Diagnostics.h"

namespace espalier::fuzz {

bool model(std::string_view input) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::string errors;
  context.getDiagEngine().registerHandler([&](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
      errors += diagnostic.str();
  });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(input, "model.esp"), llvm::SMLoc());
  auto [module, schema] = importModel(sources, context, {});
  require(!module || schema, ("valid IR, but " + errors).c_str());
  require(bool(module) == errors.empty(), "a refusal has an error");
  return bool(module);
}

} // namespace espalier::fuzz
