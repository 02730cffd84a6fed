// Asks the system for an array's pages ahead of time.

#include "espalier/Support/Prefault.h"

#include <algorithm>
#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

namespace espalier {

// The first 32 MiB are mapped at once, in small pages: a huge page must be
// cleared whole, and in a virtual machine often fetched from the host, which
// doubles the time to read a treebank. `bytes` may be an overestimate, so the
// rest is mapped only when it is touched.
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
