// `build`: the model as a binary, or at a stage of the compiler.

#include "Console.h"
#include "Workbench.h"
#include "espalier/Support/Files.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <filesystem>

namespace espalier::commands {
namespace {

namespace fs = std::filesystem;
using Kind = BinaryOptions::Kind;

Host::Warn warnerOf(Workbench &bench) {
  return [&](const std::string &warning) { bench.warn(warning); };
}

void printStage(Workbench &bench, EmitStage stage) {
  const Settings &settings = bench.settings;
  bool prints = settings.output.empty() || settings.output == "-";
  if (!prints)
    bench.checkOutput(settings.output);
  std::string text = bench.host.print(bench.invocation.model, settings.compile,
                                      stage, warnerOf(bench));
  if (prints)
    printResult(text);
  else
    writeFileAtomically(settings.output, text);
}

/// `--emit ptx` and `--emit spirv` each imply their target.
void printKernels(Workbench &bench) {
  Settings &settings = bench.settings;
  Target target = settings.emit == "ptx" ? Target::CUDA : Target::OpenCL;
  if (bench.invocation.has("target") && settings.compile.target != target)
    throw UsageError("--emit " + settings.emit + " is for --target " +
                     espalier::nameOf(target) + ", not " +
                     espalier::nameOf(settings.compile.target));
  if (target == Target::OpenCL && settings.output.empty())
    throw UsageError("--emit spirv writes a binary; name its file with -o, or "
                     "read it with --emit asm --target opencl");
  settings.compile.target = target;
  printStage(bench, EmitStage::Kernels);
}

/// "tree_lstm", of libtree-lstm.so.1 or tree-lstm.o.
std::string nameOf(std::string_view file, Kind kind) {
  if (kind == Kind::Library && file.starts_with("lib"))
    file.remove_prefix(3);
  std::string name(file.substr(0, file.find('.')));
  std::ranges::replace_if(
      name, [](unsigned char c) { return c > 127 || !std::isalnum(c); }, '_');
  if (kind != Kind::Executable &&
      (name.empty() || std::isdigit(name[0]) || name == "espalier"))
    throw UsageError(
        "-o: the file's name gives C the function NAME_open, and " +
        inQuotes(name) + " cannot be that NAME; use a name like " +
        (kind == Kind::Library ? "libsentiment.so" : "sentiment.o"));
  return name;
}

/// The file of `--weights`, less the optimiser's state.
std::string weightsToEmbed(const Workbench &bench) {
  if (!bench.weights)
    return "";
  // Weights that do not fit are refused now, rather than at each run.
  bench.makeModel();
  SafetensorsReader file(bench.settings.weights);
  std::vector<std::string> contents;
  contents.reserve(file.tensors().size());
  std::vector<TensorView> tensors;
  for (const SafetensorsReader::Tensor &tensor : file.tensors()) {
    if (tensor.name.starts_with("state."))
      continue;
    char *bytes = contents.emplace_back(tensor.bytes, '\0').data();
    file.readBytes(tensor, bytes);
    tensors.push_back({tensor.name, tensor.dtype, tensor.shape, bytes});
  }
  return encodeSafetensors(tensors, file.metadata());
}

void checkBinaryFlags(const Workbench &bench) {
  const Settings &settings = bench.settings;
  if (settings.output.empty() || settings.output == "-")
    throw UsageError("--emit " + settings.emit +
                     " writes a binary; name its file with -o");
  for (const char *flag : {"vocab", "vectors"})
    if (bench.invocation.has(flag))
      throw UsageError(std::string("--") + flag +
                       " cannot be built in; give it to 'train', and build "
                       "with the --weights that come of that");
  bench.checkOutput(settings.output);
  std::error_code ignored;
  if (fs::equivalent(settings.output, settings.weights, ignored))
    throw Error(printable(settings.output) +
                ": error: these weights would be lost; write to another file");
}

/// The user did not name this file, and may have one of their own there.
void checkHeader(const fs::path &header, const fs::path &output) {
  std::error_code ignored;
  if (header == output)
    throw UsageError("-o: " + inQuotes(header.string()) +
                     " is where the header goes; name a .so or a .o file");
  if (fs::is_regular_file(header, ignored) &&
      !readFile(header).starts_with(Binary::headerMark))
    throw Error(printable(header.string()) +
                ": error: the model's header would replace this file, which "
                "espalier did not write; move it, or give -o another name");
  checkWritable(header);
}

void writeBinary(Workbench &bench, Kind kind) {
  checkBinaryFlags(bench);
  fs::path output = bench.settings.output;
  BinaryOptions options = {kind, output.filename()};
  options.name = nameOf(options.fileName, kind);
  fs::path header = output.parent_path() / (options.name + ".h");
  if (kind != Kind::Executable)
    checkHeader(header, output);
  options.weights = weightsToEmbed(bench);

  Binary binary = bench.host.emit(
      bench.invocation.model, bench.settings.compile, options, warnerOf(bench));
  writeFileAtomically(output, binary.bytes, kind != Kind::Object);
  if (kind != Kind::Executable)
    writeFileAtomically(header, binary.header);
}

} // namespace

int runBuild(Workbench &bench) {
  // In the orders of BinaryOptions::Kind, and then of EmitStage.
  const std::vector<std::string> kinds = {
      "exe", "lib", "object", "tree", "adjoint", "batched", "llvm", "asm"};
  constexpr int numBinaries = 3;
  auto number = std::ranges::find(kinds, bench.settings.emit) - kinds.begin();
  if (number == std::ssize(kinds))
    printKernels(bench);
  else if (number < numBinaries)
    writeBinary(bench, Kind(number));
  else
    printStage(bench, EmitStage(number - numBinaries));
  return 0;
}

} // namespace espalier::commands
