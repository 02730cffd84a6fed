// Makes room in large arrays ahead of time.

#ifndef ESPALIER_LIB_DATA_MEMORY_H
#define ESPALIER_LIB_DATA_MEMORY_H

#include <cstddef>

namespace espalier::data {

/// For a large array, a size that malloc makes into whole huge pages, since
/// Linux aligns such a mapping to them.
size_t roundForHugePages(size_t bytes);
/// Only advice: it changes no byte, and the system may ignore it.
void askForHugePages(const void *array, size_t bytes);

/// Reserves, and asks for huge pages: faults on small ones would take as long
/// as all the rest of reading a treebank.
template <typename Container>
void reserveLarge(Container &items, size_t count) {
  size_t size = sizeof *items.data();
  items.reserve(roundForHugePages(count * size) / size);
  askForHugePages(items.data(), count * size);
}

template <typename Container>
void reserveTimes(Container &items, double factor) {
  reserveLarge(items,
               static_cast<size_t>(static_cast<double>(items.size()) * factor));
}

} // namespace espalier::data

#endif
