// Makes room in large arrays, or throws std::bad_alloc if the machine has none.

#ifndef ESPALIER_SUPPORT_PREFAULT_H
#define ESPALIER_SUPPORT_PREFAULT_H

#include "espalier/Support/Machine.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

namespace espalier {

/// Saves the page faults of filling an array. It is only advice: it changes no
/// byte, and the system may ignore it.
void prepareToFill(const void *array, size_t bytes);

template <typename Container>
void resizeLarge(Container &items, size_t count) {
  // An array that moves is copied while the old one is still there.
  if (count > items.size())
    claimMemory((count > items.capacity() ? count : count - items.size()) *
                sizeof *items.data());
  if (count > items.capacity()) {
    Container larger;
    larger.reserve(std::max(count, 2 * items.size()));
    prepareToFill(larger.data(), count * sizeof *items.data());
    larger.insert(larger.end(), std::make_move_iterator(items.begin()),
                  std::make_move_iterator(items.end()));
    items.swap(larger);
  }
  items.resize(count);
}

template <typename Container>
void reserveLarge(Container &items, size_t count) {
  claimMemory(count * sizeof *items.data());
  items.reserve(count);
  prepareToFill(items.data(), count * sizeof *items.data());
}

template <typename Container>
void reserveTimes(Container &items, double factor) {
  reserveLarge(items,
               static_cast<size_t>(static_cast<double>(items.size()) * factor));
}

} // namespace espalier

#endif
