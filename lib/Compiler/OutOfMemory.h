// A clear end for a compiler that runs out of memory.

#ifndef ESPALIER_LIB_COMPILER_OUTOFMEMORY_H
#define ESPALIER_LIB_COMPILER_OUTOFMEMORY_H

#include "espalier/Support/Error.h"

#include "llvm/Support/ErrorHandling.h"

#include <cstdio>
#include <cstdlib>
#include <new>
#include <sys/mman.h>

namespace espalier {

/// While it lives, a failed allocation ends the process with a message and
/// status 1. LLVM is built without exceptions, so `std::bad_alloc` would leave
/// it half done, and its destructors would crash.
class ExitIfOutOfMemory {
public:
  /// Throws `Error` if there is too little memory to start.
  ExitIfOutOfMemory() {
    // MLIR does not check every malloc, so it starts only with room to spare.
    constexpr size_t room = size_t{32} << 20;
    void *trial = mmap(nullptr, room, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
      throw Error("error: out of memory while compiling the model");
    munmap(trial, room);
    previous = std::set_new_handler(quit);
    if (previous != quit)
      llvm::install_bad_alloc_error_handler(
          [](void *, const char *, bool) { quit(); });
  }
  ~ExitIfOutOfMemory() {
    if (previous != quit)
      llvm::remove_bad_alloc_error_handler();
    std::set_new_handler(previous);
  }
  ExitIfOutOfMemory(const ExitIfOutOfMemory &) = delete;
  ExitIfOutOfMemory &operator=(const ExitIfOutOfMemory &) = delete;

private:
  [[noreturn]] static void quit() {
    std::fputs("espalier: error: out of memory while compiling the model\n",
               stderr);
    std::_Exit(1);
  }

  std::new_handler previous;
};

} // namespace espalier

#endif
