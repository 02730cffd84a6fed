// The way from a model's text to each stage, for one program at a time.

#include "Lowering.h"

#include "Pipeline.h"
#include "Probes.h"
#include "Request.h"

#include "espalier/Dialect/Tree/IR/Describe.h"

#include "llvm/IR/Module.h"

using namespace mlir;

namespace espalier {

Lowering::Lowering(const ModelFile &file, const CompileOptions &options,
                   const Processor &processor, const WarningHandler &warn)
    : options(options), processor(processor), source(file, options, warn),
      description(tree::describe(source.model())) {}

void Lowering::lower(ModuleOp module, const ProgramRequest &request,
                     Stage stage, Program &program) {
  if (stage == Stage::Tree)
    return source.require(tidyTree(module));
  using Probe = ProgramRequest::Probe;
  CompileOptions options = this->options;
  options.plain |= request.probe != Probe::None;
  applyRequest(module, request);
  std::optional<ColumnProbes> columns;
  if (request.probe == Probe::Values)
    columns.emplace(module);
  source.require(pruneTree(module));
  program.needs = needsOf(module);
  source.require(lowerToAdjoint(module, options, request));
  if (stage == Stage::Adjoint)
    return;
  source.require(lowerToBatch(module, options));
  if (columns)
    columns->exportFrom(module, program);
  if (request.probe == Probe::Faults)
    traceFaults(module, source, program);
  if (stage == Stage::Batched)
    return;
  source.require(
      lowerToLLVM(module, processor.vectors(tuningOf(options).fuse), program));
  matchRequest(program, description, request);
}

std::unique_ptr<llvm::Module> Lowering::toLLVM(const ProgramRequest &request,
                                               Program &program,
                                               llvm::LLVMContext &context) {
  OwningOpRef<ModuleOp> module = source.model().clone();
  lower(*module, request, Stage::LLVM, program);
  std::unique_ptr<llvm::Module> code = processor.translate(*module, context);
  source.require(success(code != nullptr));
  return code;
}

template <typename Printable>
static std::string printed(Printable &&ir) {
  std::string text;
  llvm::raw_string_ostream(text) << ir << '\n';
  return text;
}

std::string Lowering::print(const ProgramRequest &request, Stage stage) {
  Program unused;
  if (stage < Stage::LLVM) {
    OwningOpRef<ModuleOp> module = source.model().clone();
    lower(*module, request, stage, unused);
    return printed(*module);
  }
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = toLLVM(request, unused, context);
  return stage == Stage::LLVM ? printed(*code)
                              : processor.emit(*code, /*assembly=*/true);
}

WarningHandler withoutRepeats(WarningHandler warn) {
  return [warn = std::move(warn),
          seen = std::make_shared<std::set<std::string>>()](
             const std::string &text) {
    if (warn && seen->insert(text).second)
      warn(text);
  };
}

} // namespace espalier
