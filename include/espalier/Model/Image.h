// A model that was compiled ahead of time, as an emitted binary holds it.

#ifndef ESPALIER_MODEL_IMAGE_H
#define ESPALIER_MODEL_IMAGE_H

#include "espalier/Model/CompileOptions.h"
#include "espalier/Model/InstructionSet.h"
#include "espalier/Model/Module.h"

#include <memory>
#include <string_view>

namespace espalier {

/// Changes with every release that changes ABI.h or a record of a `Descriptor`.
inline constexpr int64_t imageABI = 5;

struct ModuleDescriptor {
  struct Carried {
    ProgramRequest request;
    Program program;
  };
  Schema schema;
  std::vector<Carried> programs;
};

struct Descriptor {
  CompileOptions options;
  InstructionSet instructions;
  /// The model. After one in f32, an executable has one in f64, for `--check`.
  std::vector<ModuleDescriptor> modules;
};

/// The one constant through which the runtime finds everything else. Like the
/// structs of ABI.h, the compiler lays it out with 8 bytes to a member.
struct Image {
  struct Functions {
    abi::PackFunction pack;
    abi::SweepFunction forward, backward;
  };
  int64_t abiNumber;
  const char *descriptor; ///< Serialised.
  int64_t descriptorBytes;
  const char *weights; ///< A safetensors file, or no bytes.
  int64_t weightsBytes;
  const Functions *functions; ///< By program, module after module.

  std::string_view weightsFile() const {
    return {weights, weights + weightsBytes};
  }
};

/// With its programs' functions. Throws `Error` if this runtime cannot read the
/// image, or this processor cannot run it.
Descriptor openImage(const Image &image);

/// It serves a request with any program that computes at least as many
/// gradients, and refuses the rest.
std::unique_ptr<Module> makeBuiltModule(ModuleDescriptor descriptor);

} // namespace espalier

#endif
