// Asks the system for an array's pages ahead of time.

#include "espalier/Support/Prefault.h"

#include <algorithm>
#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

namespace espalier {

// The start is mapped at once, in small pages. A huge one is cleared whole, and
// in a virtual machine it must often come from the host first, which doubles
// the time to read a treebank. The rest may be a guess, so it waits to be
// touched.
void prepareToFill(const void *array, size_t bytes) {
  constexpr size_t worthwhile = 64 << 10, atOnce = 32 << 20;
  // Linux 5.14's MADV_POPULATE_WRITE, which older headers lack and older
  // kernels refuse.
  constexpr int populate = 23;
  if (bytes < worthwhile)
    return;
  auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
  uintptr_t begin = reinterpret_cast<uintptr_t>(array) & -page;
  ::madvise(reinterpret_cast<void *>(begin), std::min(bytes, atOnce), populate);
  if (bytes > atOnce)
    ::madvise(reinterpret_cast<void *>(begin + atOnce), bytes - atOnce,
              MADV_HUGEPAGE);
}

} // namespace espalier
