// Copies parameters to and from a device, and gradients from it.

#include "espalier/Runtime/Offload/DeviceParameters.h"

#include "espalier/Runtime/LongSums.h"

#include <cassert>
#include <cstring>

namespace espalier::offload {
namespace {

/// Rows that are closer than this come down in one copy.
constexpr int64_t gapBytes = 256 << 10;

/// With a row even for a table that has none.
int64_t bytesFor(const Parameters &parameters, int p) {
  Shape shape = parameters.shape(p);
  if (parameters.isTable(p))
    shape[0] = std::max<int64_t>(shape[0], 1);
  return elementsOf(shape) * int64_t(bytesOf(parameters.schema().precision));
}

template <typename Real>
void addReals(void *total, const void *part, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<Real *>(total)[i] += static_cast<const Real *>(part)[i];
}

void add(void *total, const Reals &part, int64_t first, int64_t count) {
  if (part.precision() == Precision::F32)
    addReals<float>(total, part.at(first), count);
  else
    addReals<double>(total, part.at(first), count);
}

} // namespace

DeviceParameters::DeviceParameters(Device &device, const Parameters &source)
    : source(source), device(device) {
  for (int p = 0; p < source.size(); ++p) {
    blocks.emplace_back(device, bytesFor(source, p),
                        "the parameter " + source.schema().parameters[p].name);
    views.push_back({onDevice(addressOf(p)), source.abi()[p].rows});
  }
}

void DeviceParameters::refresh() {
  if (isFresh())
    return;
  for (int p = 0; p < source.size(); ++p)
    device.upload(addressOf(p), source.values(p).at(),
                  int64_t(source.values(p).bytes()));
  device.wait();
  version = source.version();
}

void DeviceParameters::fetch(Parameters &target, std::span<const int> changed) {
  assert(&target == &source && isFresh() && "both copies have changed");
  for (int p : changed)
    device.download(target.edit(p).at(), addressOf(p),
                    int64_t(source.values(p).bytes()));
  version = source.version();
  device.wait();
}

DeviceGradients::DeviceGradients(Device &device, const Parameters &parameters,
                                 std::span<const int> written)
    : device(device), parameters(parameters) {
  const Schema &schema = parameters.schema();
  for (int p = 0; p < parameters.size(); ++p) {
    std::string purpose = "the gradient of " + schema.parameters[p].name;
    auto zeros = [&](bool wanted, int64_t bytes) {
      if (!wanted)
        return DeviceBlock(device);
      DeviceBlock block(device, bytes, purpose);
      device.zero(block.address(), block.size());
      return block;
    };
    bool wanted = std::ranges::count(written, p) > 0;
    storage.push_back(
        {.values = zeros(wanted, bytesFor(parameters, p)),
         .stamps = zeros(wanted && parameters.isTable(p),
                         parameters.abi()[p].rows * int64_t(sizeof present)),
         .residues = DeviceBlock(device)});
    views.push_back({.values = onDevice(storage[p].values.address())});
    stampViews.push_back(onDevice<int32_t>(storage[p].stamps.address()));
  }
}

bool DeviceGradients::prepareFor(int64_t terms) {
  const Schema &schema = parameters.schema();
  if (!isLongSum(schema.precision, termsSoFar + terms))
    return false;
  for (int p = 0; p < parameters.size(); ++p) {
    Storage &own = storage[p];
    if (own.residues.size() >= own.values.size())
      continue;
    own.residues.reserve(own.values.size(),
                         "the gradient of " + schema.parameters[p].name);
    device.zero(own.residues.address(), own.values.size());
    views[p].toResidues =
        distanceInFloats(own.values.address(), own.residues.address());
  }
  return true;
}

bool DeviceGradients::expect(int64_t terms) {
  bool isLong = prepareFor(terms);
  termsSoFar += terms;
  return isLong;
}

void DeviceGradients::nextStamp() {
  if (prepareFor(0))
    for (const Storage &own : storage)
      device.zero(own.residues.address(), own.values.size());
  termsSoFar = 0;
  if (present == INT32_MAX) {
    for (const Storage &own : storage)
      device.zero(own.stamps.address(), own.stamps.size());
    present = 0;
  }
  ++present;
}

void DeviceGradients::clear() {
  for (const Storage &own : storage)
    device.zero(own.values.address(), own.values.size());
  nextStamp();
}

void DeviceGradients::fetchStampedRows(int p) {
  const Storage &own = storage[p];
  int64_t begin = 0, end = 0;
  auto fetch = [&] {
    device.download(own.hostValues.at() + begin, own.values.address() + begin,
                    end - begin);
  };
  for (int64_t row = 0; row < std::ssize(own.hostStamps); ++row) {
    if (own.hostStamps[row] != present)
      continue;
    int64_t bytes =
        parameters.rowSize(p) * int64_t(bytesOf(own.hostValues.precision()));
    if (row * bytes - end > gapBytes) {
      fetch();
      begin = row * bytes;
    }
    end = (row + 1) * bytes;
  }
  fetch();
}

void DeviceGradients::addStampedRows(int p, abi::Gradient &total) const {
  const Storage &own = storage[p];
  for (int32_t row = 0; row < std::ssize(own.hostStamps); ++row) {
    if (own.hostStamps[row] != present)
      continue;
    int64_t width = parameters.rowSize(p);
    size_t bytes = width * bytesOf(own.hostValues.precision());
    auto *slots = static_cast<std::byte *>(total.values);
    if (total.slotOfRow[row] < 0) {
      std::memset(slots + total.numSlots * bytes, 0, bytes);
      total.rowOfSlot[total.numSlots] = row;
      total.slotOfRow[row] = int32_t(total.numSlots++);
    }
    add(slots + total.slotOfRow[row] * bytes, own.hostValues, row * width,
        width);
  }
}

void DeviceGradients::moveInto(Gradients &total, std::span<const int> wanted) {
  const Schema &schema = parameters.schema();
  for (int p : wanted) {
    Storage &own = storage[p];
    if (!own.hostValues.at())
      own.hostValues = Reals(parameters.values(p).size(), schema.precision,
                             "the gradient of " + schema.parameters[p].name,
                             Memory::Use::Sparse);
    if (parameters.isTable(p)) {
      own.hostStamps.resize(parameters.shape(p)[0]);
      device.download(own.hostStamps.data(), own.stamps.address(),
                      int64_t(own.hostStamps.size() * sizeof present));
    } else {
      device.download(own.hostValues.at(), own.values.address(),
                      int64_t(own.hostValues.bytes()));
    }
  }
  device.wait();

  for (int p : wanted)
    fetchStampedRows(p);
  device.wait();

  for (int p : wanted) {
    const Reals &values = storage[p].hostValues;
    if (parameters.isTable(p))
      addStampedRows(p, total[p]);
    else
      add(total[p].values, values, 0, values.size());
  }
  clear();
}

} // namespace espalier::offload
