// Fuzzes the lexer, the parser and the checker.

#include "Targets.h"

#include "espalier/Dialect/Tree/IR/Describe.h"
#include "espalier/Frontend/Frontend.h"

#include "mlir/IR/Verifier.h"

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
  mlir::OwningOpRef<mlir::ModuleOp> module = importModel(sources, context, {});
  require(bool(module) == errors.empty(), "a refusal has an error");
  if (!module)
    return false;
  bool valid = mlir::succeeded(mlir::verify(*module));
  require(valid, ("valid IR, but " + errors).c_str());
  tree::describe(*module);
  return true;
}

} // namespace espalier::fuzz
