// The way from a model's text to each stage, for one program at a time.

#include "Lowering.h"

#include "Pipeline.h"
#include "Probes.h"
#include "Request.h"

#include "llvm/IR/Module.h"

using namespace mlir;

namespace espalier {

Lowering::Lowering(const ModelFile &file, const CompileOptions &options,
                   const Processor &processor, const WarningHandler &warn)
    : options(options), processor(processor), source(file, options, warn) {
  if (options.target != Target::CPU)
    accelerator.emplace(options.target);
}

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
  // Tracing a fault needs the order of one thread.
  bool onDevice = accelerator && request.probe != Probe::Faults;
  if (onDevice)
    source.require(separateAdditions(module));
  if (stage == Stage::Batched)
    return;
  bool fuse = tuningOf(options).fuse;
  source.require(onDevice
                     ? lowerToKernels(module, {fuse}, *accelerator, program)
                     : lowerToLLVM(module, processor.vectors(fuse), program));
  matchRequest(program, schema(), request);
}

std::unique_ptr<llvm::Module> Lowering::toLLVM(const ProgramRequest &request,
                                               Program &program,
                                               llvm::LLVMContext &context) {
  OwningOpRef<ModuleOp> module = source.model().clone();
  lower(*module, request, Stage::LLVM, program);
  std::unique_ptr<llvm::Module> code =
      program.device ? accelerator->translate(*module, context)
                     : processor.translate(*module, context);
  source.require(success(code != nullptr));
  return code;
}

std::unique_ptr<llvm::Module> Lowering::compile(const ProgramRequest &request,
                                                Program &program,
                                                llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> code = toLLVM(request, program, context);
  if (!program.device)
    return code;
  program.device->target = options.target;
  program.device->binary = accelerator->binaryOf(*code);
  return nullptr;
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
  if (stage == Stage::LLVM)
    return printed(*code);
  if (!accelerator)
    return processor.emit(*code, /*assembly=*/true);
  return stage == Stage::Kernels ? accelerator->binaryOf(*code)
                                 : accelerator->emit(*code, /*assembly=*/true);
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
