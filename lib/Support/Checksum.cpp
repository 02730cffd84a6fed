// The CRC-32 of bytes that come in pieces.

#include "espalier/Support/Checksum.h"

#include <fmt/format.h>
#include <zlib.h>

namespace espalier {

Checksum &Checksum::add(const void *bytes, size_t size) {
  // zlib takes a null pointer, which an empty vector may have, as a reset.
  if (size > 0)
    value = uint32_t(crc32_z(value, static_cast<const Bytef *>(bytes), size));
  return *this;
}

std::string Checksum::text() const { return fmt::format("{:08x}", value); }

} // namespace espalier
