// Links object code into this process, with ORC.

#ifndef ESPALIER_LIB_COMPILER_TARGET_LOADER_H
#define ESPALIER_LIB_COMPILER_TARGET_LOADER_H

#include "espalier/Model/Module.h"

#include <memory>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace espalier {

/// What it has loaded lives as long as it does.
class Loader {
public:
  Loader();
  ~Loader();
  Loader(const Loader &) = delete;
  Loader &operator=(const Loader &) = delete;

  /// Sets a program's functions from an object file's bytes. Throws `Error`.
  void load(const std::string &object, Program &program);

private:
  std::unique_ptr<llvm::orc::LLJIT> jit;
  int numLoaded = 0;
};

} // namespace espalier

#endif
