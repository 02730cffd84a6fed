// Makes room in large arrays ahead of time.

#ifndef ESPALIER_SUPPORT_PREFAULT_H
#define ESPALIER_SUPPORT_PREFAULT_H

#include <cstddef>

namespace espalier {

/// Saves the page faults of filling an array. It is only advice: it changes no
/// byte, and the system may ignore it.
void prepareToFill(const void *array, size_t bytes);

template <typename Container>
void reserveLarge(Container &items, size_t count) {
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
