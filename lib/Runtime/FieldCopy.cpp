// Copies each distinct value of a field once, with its long axis last.

#include "espalier/Runtime/FieldCopy.h"

#include <algorithm>

namespace espalier {

template <typename Real>
static void transpose(const FieldCopyDecl &decl, const void *value,
                      void *slot) {
  // A strip of the value stays in the first-level cache for all its lines.
  constexpr int64_t strip = 128;
  int64_t inner = decl.inner, pitch = decl.pitch, length = decl.length;
  const auto *from = static_cast<const Real *>(value);
  auto *to = static_cast<Real *>(slot);
  for (int64_t block = 0; block < decl.outer;
       ++block, from += length * inner, to += inner * pitch)
    for (int64_t begin = 0; begin < length; begin += strip)
      for (int64_t line = 0; line < inner; ++line)
        for (int64_t i = begin; i < std::min(begin + strip, length); ++i)
          to[line * pitch + i] = from[i * inner + line];
}

int64_t FieldCopy::slotBytes() const {
  return decl.slotElements() * int64_t(bytesOf(precision));
}

void FieldCopy::forget() {
  for (int32_t entry : entryOfSlot)
    slotOfEntry[entry] = -1;
  entryOfSlot.clear();
}

void FieldCopy::makeRoom(const Column &column, std::span<const int32_t> nodes) {
  // Each counts entry 0, which all the nodes without a value share.
  int64_t wanted = 1, missing = 1;
  for (int32_t node : nodes) {
    if (int32_t entry = column.entry[node]) {
      ++wanted;
      missing += slotOfEntry[entry] < 0;
    }
  }
  if (std::ssize(entryOfSlot) + missing <= capacity)
    return;
  forget();
  wanted = std::min(wanted, std::ssize(slotOfEntry));
  if (wanted <= capacity)
    return;
  int64_t larger = wanted + wanted / 4 + 1;
  slots = {};
  capacity = 0;
  slots = Memory(saturatingProduct(larger, slotBytes()), use,
                 "the data of " + std::to_string(nodes.size()) + " nodes");
  capacity = larger;
}

abi::Field FieldCopy::fetch(const Dataset &data,
                            std::span<const int32_t> nodes) {
  const Column &column = data.columns[decl.column];
  if (column.entry.empty())
    return {};
  size_t entryBytes =
      decl.outer * decl.length * decl.inner * bytesOf(precision);
  slotOfEntry.resize(column.pool.size() / entryBytes, -1);
  makeRoom(column, nodes);

  auto copy =
      precision == Precision::F32 ? transpose<float> : transpose<double>;
  slotOfRow.clear();
  for (int32_t node : nodes) {
    int32_t entry = column.entry[node];
    int32_t &slot = slotOfEntry[entry];
    if (slot < 0) {
      slot = int32_t(entryOfSlot.size());
      entryOfSlot.push_back(entry);
      copy(decl, &column.pool[entry * entryBytes],
           slots.data() + slot * slotBytes());
    }
    slotOfRow.push_back(slot);
  }
  return {slotOfRow.data(), slots.data()};
}

} // namespace espalier
