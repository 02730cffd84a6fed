// The runtime's files and the system's linker, which finish an object file.

#ifndef ESPALIER_LIB_COMPILER_LINK_TOOLCHAIN_H
#define ESPALIER_LIB_COMPILER_LINK_TOOLCHAIN_H

#include "espalier/Model/Binary.h"
#include "espalier/Model/InstructionSet.h"

#include <filesystem>

namespace espalier {

/// Everything here throws `Error`.
class Toolchain {
public:
  /// Finds what this kind of binary needs, or says what to install.
  Toolchain(const BinaryOptions &binary, const InstructionSet &instructions);

  Binary finish(std::string object) const;

private:
  std::string header() const;
  std::vector<std::string>
  libraryFlags(const std::filesystem::path &scratch) const;
  std::string link(const std::string &object) const;

  const BinaryOptions &binary;
  std::filesystem::path runtime;
  std::string api; ///< The text of espalier.h and learn.h.
  std::string linker;
};

} // namespace espalier

#endif
