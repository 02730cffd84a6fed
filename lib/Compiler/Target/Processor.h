// The processor that code is compiled for, and LLVM's back end for it.

#ifndef ESPALIER_LIB_COMPILER_TARGET_PROCESSOR_H
#define ESPALIER_LIB_COMPILER_TARGET_PROCESSOR_H

#include "Backend.h"

#include "espalier/Conversion/Passes.h"
#include "espalier/Model/InstructionSet.h"

namespace espalier {

class Processor : public Backend {
public:
  /// By one of LLVM's names for x86-64 or AArch64, or this machine's if that is
  /// empty. Throws `Error`.
  Processor(const std::string &name, bool plain);

  /// The name of what every processor of this machine's kind can run.
  static std::string baseline();

  /// Its vector registers, for the kernel generator.
  BatchToCPUOptions vectors() const;

  InstructionSet instructions() const;

private:
  bool has(const std::string &feature) const;
};

} // namespace espalier

#endif
