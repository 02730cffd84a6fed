// Makes room in large arrays ahead of time.

#ifndef ESPALIER_LIB_DATA_MEMORY_H
#define ESPALIER_LIB_DATA_MEMORY_H

#include <cstddef>
#include <cstdint>

#include <sys/mman.h>

namespace espalier::data {

/// Reserves, and asks for huge pages: faults on small ones take a sixth of the
/// time of reading a treebank.
template <typename Container>
void reserveLarge(Container &items, size_t count) {
  items.reserve(count);
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t hugePage = uintptr_t{1} << 21;
  auto begin = reinterpret_cast<uintptr_t>(items.data());
  uintptr_t end = (begin + count * sizeof *items.data()) & -hugePage;
  begin = (begin + hugePage - 1) & -hugePage;
  if (begin < end)
    ::madvise(reinterpret_cast<void *>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

template <typename Container>
void reserveTimes(Container &items, double factor) {
  reserveLarge(items,
               static_cast<size_t>(static_cast<double>(items.size()) * factor));
}

} // namespace espalier::data

#endif
