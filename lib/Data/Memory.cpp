// Asks the system for huge pages.

#include "Memory.h"

#include <cstdint>

#include <sys/mman.h>

namespace espalier::data {
namespace {

constexpr size_t hugePage = size_t{2} << 20;
/// A huge page is cheaper than the faults on this many bytes of small ones.
constexpr size_t worthwhile = hugePage / 4;
/// Linux 6.1's MADV_COLLAPSE, which older headers lack and older kernels
/// refuse.
constexpr int collapse = 25;

uintptr_t startOfHugePage(uintptr_t address) { return address & -hugePage; }

void advise(uintptr_t begin, uintptr_t end, int advice) {
  if (begin < end)
    ::madvise(reinterpret_cast<void *>(begin), end - begin, advice);
}

} // namespace

size_t roundForHugePages(size_t bytes) {
  constexpr size_t mallocHeader = 64;
  if (bytes < worthwhile)
    return bytes;
  return startOfHugePage(bytes + mallocHeader + hugePage - 1) - mallocHeader;
}

void askForHugePages(const void *array, size_t bytes) {
  if (bytes < worthwhile)
    return;
  auto begin = reinterpret_cast<uintptr_t>(array);
  uintptr_t first = startOfHugePage(begin);
  // malloc has written its header, so the first already has a small page.
  advise(first, first + hugePage, collapse);
  advise(first + hugePage,
         startOfHugePage(begin + bytes + hugePage - worthwhile), MADV_HUGEPAGE);
}

} // namespace espalier::data
