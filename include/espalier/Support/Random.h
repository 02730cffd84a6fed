// A seeded generator that gives the same numbers with every standard library.

#ifndef ESPALIER_SUPPORT_RANDOM_H
#define ESPALIER_SUPPORT_RANDOM_H

#include <cmath>
#include <cstdint>
#include <string_view>
#include <utility>

namespace espalier {

/// SplitMix64 (Steele, Lea and Flood, 2014).
class Random {
public:
  /// Each purpose and index has a stream of its own, so that adding a
  /// parameter or an epoch changes no other's numbers.
  Random(uint64_t seed, std::string_view purpose, uint64_t index = 0)
      : state(seed) {
    for (char letter : purpose)
      state = next() ^ static_cast<unsigned char>(letter);
    state = next() ^ index;
    state = next();
  }

  uint64_t next() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// From 0 to `bound` - 1.
  int64_t below(int64_t bound) { return int64_t(next() % uint64_t(bound)); }

  /// In [0, 1).
  double uniform() { return double(int64_t(next() >> 11)) * 0x1p-53; }

  /// Standard normal, two at a time by Marsaglia's polar method.
  double normal() {
    if (std::exchange(hasSpare, false))
      return spare;
    double x = 0, y = 0, square = 0;
    while (square >= 1 || square == 0) {
      x = 2 * uniform() - 1;
      y = 2 * uniform() - 1;
      square = x * x + y * y;
    }
    double factor = std::sqrt(-2 * std::log(square) / square);
    spare = y * factor;
    hasSpare = true;
    return x * factor;
  }

private:
  uint64_t state;
  double spare = 0;
  bool hasSpare = false;
};

} // namespace espalier

#endif
