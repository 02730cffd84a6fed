// The instructions that generated code may hold, and whether they run here.

#ifndef ESPALIER_MODEL_INSTRUCTIONSET_H
#define ESPALIER_MODEL_INSTRUCTIONSET_H

#include <string>
#include <vector>

namespace espalier {

/// All names are LLVM's.
struct InstructionSet {
  std::string architecture, cpu;
  std::vector<std::string> features;

  /// Whether it is of this machine's architecture.
  bool isNative() const;
  /// Throws `Error` unless this machine has every feature that generated code
  /// could use.
  void requireRunnable() const;
};

} // namespace espalier

#endif
