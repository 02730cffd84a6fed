// The way from a model's file to each stage, and to programs that run.

#include "Loader.h"
#include "Pipeline.h"
#include "Processor.h"
#include "Request.h"
#include "Source.h"

#include "espalier/Dialect/Tree/IR/Describe.h"

#include "llvm/IR/Module.h"

#include <mutex>

using namespace mlir;

namespace espalier {

namespace {

class CompiledModel final : public Module {
public:
  CompiledModel(const std::string &path, const CompileOptions &options,
                const WarningHandler &warn)
      : options(options), processor(options.cpu, options.plain),
        source(path, options, warn),
        description(tree::describe(source.model())) {}

  const Schema &schema() const override { return description; }
  const Program &program(const ProgramRequest &request) override;

  /// The text at a stage or, with none, an object file.
  std::string lower(const ProgramRequest &request, std::optional<Stage> stage,
                    Program &program);

private:
  CompileOptions options;
  Processor processor;
  Source source;
  Schema description;

  std::mutex compiling;
  Loader loader;
  std::map<ProgramRequest, Program> programs;
};

} // namespace

template <typename Printable>
static std::string printed(Printable &ir) {
  std::string text;
  llvm::raw_string_ostream(text) << ir << '\n';
  return text;
}

std::string CompiledModel::lower(const ProgramRequest &request,
                                 std::optional<Stage> stage, Program &program) {
  OwningOpRef<ModuleOp> copy = source.model().clone();
  ModuleOp module = *copy;
  if (stage == Stage::Tree) {
    source.require(tidyTree(module));
    return printed(module);
  }
  applyRequest(module, request);
  source.require(pruneTree(module));
  program.needs = needsOf(module);
  source.require(lowerToAdjoint(module, options, request));
  if (stage == Stage::Adjoint)
    return printed(module);
  source.require(lowerToBatch(module, options));
  if (stage == Stage::Batched)
    return printed(module);

  source.require(
      lowerToLLVM(module, processor.vectors(tuningOf(options).fuse), program));
  matchRequest(program, description, request);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code = processor.translate(module, context);
  source.require(success(code != nullptr));
  if (stage == Stage::LLVM)
    return printed(*code);
  return processor.emit(*code, stage == Stage::Assembly);
}

const Program &CompiledModel::program(const ProgramRequest &request) {
  std::scoped_lock lock(compiling);
  if (auto known = programs.find(request); known != programs.end())
    return known->second;
  processor.requireRunnable();
  Program program;
  loader.load(lower(request, std::nullopt, program), program);
  return programs[request] = std::move(program);
}

std::unique_ptr<Module> compileModel(const std::string &path,
                                     const CompileOptions &options,
                                     const WarningHandler &warn) {
  return std::make_unique<CompiledModel>(path, options, warn);
}

/// The loss with its gradient or, with no loss, the other entry points.
static ProgramRequest requestToShow(const Schema &schema) {
  ProgramRequest request;
  for (int number = 0; const EntryDecl &entry : schema.entries) {
    if (entry.kind == EntryDecl::Kind::Loss)
      request.differentiate = number;
    request.entries.push_back(number++);
  }
  if (request.differentiate < 0)
    return request;
  request.entries = {request.differentiate};
  for (auto [number, parameter] : llvm::enumerate(schema.parameters))
    if (!parameter.frozen)
      request.parameters.push_back(static_cast<int>(number));
  return request;
}

std::string printStage(const std::string &path, const CompileOptions &options,
                       Stage stage, const WarningHandler &warn) {
  CompiledModel model(path, options, warn);
  Program unused;
  return model.lower(requestToShow(model.schema()), stage, unused);
}

} // namespace espalier
