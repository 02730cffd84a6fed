// The CRC-32 of bytes that come in pieces.

#ifndef ESPALIER_SUPPORT_CHECKSUM_H
#define ESPALIER_SUPPORT_CHECKSUM_H

#include <cstddef>
#include <cstdint>
#include <string>

namespace espalier {

/// Checksums are stored in weights files, so the function must never change.
struct Checksum {
  static constexpr size_t digits = 8;

  Checksum &add(const void *bytes, size_t size);
  /// Of a contiguous range, such as a string or a vector of numbers.
  template <typename Range>
  Checksum &add(const Range &range) {
    return add(range.data(), range.size() * sizeof(*range.data()));
  }
  /// In `digits` hexadecimal digits.
  std::string text() const;

  bool operator==(const Checksum &) const = default;

  uint32_t value = 0;
};

} // namespace espalier

#endif
