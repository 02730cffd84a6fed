// Grows blocks with room to spare, so that their sizes soon settle.

#include "espalier/Runtime/Offload/Blocks.h"

#include <utility>

namespace espalier::offload {

DeviceBlock::DeviceBlock(Device &device, int64_t bytes,
                         std::string_view purpose)
    : device(device), capacity(aligned(std::max<int64_t>(bytes, 1))) {
  start = device.allocate(capacity, purpose);
}

DeviceBlock::DeviceBlock(DeviceBlock &&other) noexcept
    : device(other.device), start(std::exchange(other.start, 0)),
      capacity(std::exchange(other.capacity, 0)) {}

void DeviceBlock::release() {
  if (start)
    device.release(std::exchange(start, 0));
  capacity = 0;
}

void DeviceBlock::reserve(int64_t bytes, std::string_view purpose) {
  if (start && bytes <= capacity)
    return;
  release();
  int64_t roomy = aligned(bytes + bytes / 4 + 1);
  int64_t size =
      std::max(bytes, std::min(roomy, device.info().mostAllocationBytes));
  start = device.allocate(size, purpose);
  capacity = size;
}

void StagingBlock::release() {
  if (start)
    device.releaseStaging(std::exchange(start, nullptr));
  capacity = 0;
}

void StagingBlock::reserve(int64_t bytes) {
  if (start && bytes <= capacity)
    return;
  release();
  int64_t size = aligned(bytes + bytes / 4 + 1);
  start = device.allocateStaging(size);
  capacity = size;
}

} // namespace espalier::offload
