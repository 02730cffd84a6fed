// An open-addressing table of texts.

#include "espalier/Data/TextIndex.h"

#include "espalier/Support/Prefault.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace espalier {
namespace {

template <typename Word>
uint64_t load(const char *bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

/// Takes whole words, which may overlap, since a loop over bytes would
/// mispredict the end of every text.
inline uint64_t signatureOf(std::string_view text) {
  const char *bytes = text.data();
  size_t size = text.size();
  if (size > 8) {
    uint64_t hash = 0;
    for (size_t i = 0; i + 8 < size; i += 8)
      hash = mix(hash, load<uint64_t>(bytes + i));
    return mix(hash, load<uint64_t>(bytes + size - 8));
  }
  if (size == 0)
    return 0;
  // Half of all words have under four bytes, so a branch on that would often be
  // mispredicted.
  static constexpr std::array<char, 4> zeros{};
  size_t whole = size >= 4;
  std::array<const char *, 2> first = {zeros.data(), bytes},
                              last = {zeros.data(), bytes + size - 4 * whole};
  uint64_t few = load<uint8_t>(bytes) << 16 |
                 load<uint8_t>(bytes + size / 2) << 8 |
                 load<uint8_t>(bytes + size - 1);
  return load<uint32_t>(first[whole]) << 32 | load<uint32_t>(last[whole]) |
         (few & (whole - 1));
}

size_t homeOf(uint64_t signature) { return mix(mix(0, signature), 0); }

/// No more than two thirds of the slots are ever in use.
size_t slotsFor(size_t texts) {
  return std::bit_ceil(std::max<size_t>(64, texts + texts / 2 + 1));
}

} // namespace

inline size_t TextIndex::locate(std::string_view text,
                                uint64_t signature) const {
  size_t mask = slots.size() - 1;
  for (size_t place = homeOf(signature) & mask;; place = (place + 1) & mask) {
    const Slot &slot = slots[place];
    if (slot.number == missing ||
        (slot.signature == signature &&
         slot.size == static_cast<uint32_t>(text.size()) &&
         (text.size() <= 8 || (*this)[slot.number] == text)))
      return place;
  }
}

int32_t TextIndex::find(std::string_view text) const {
  return slots.empty() ? missing
                       : slots[locate(text, signatureOf(text))].number;
}

int32_t TextIndex::insert(std::string_view text) {
  uint64_t signature = signatureOf(text);
  int32_t number =
      slots.empty() ? missing : slots[locate(text, signature)].number;
  return number != missing ? number : addNew(text, signature);
}

[[gnu::noinline]] int32_t TextIndex::addNew(std::string_view text,
                                            uint64_t signature) {
  if (size_t needed = slotsFor(ends.size() + 1); needed > slots.size())
    rehash(needed);
  Slot &slot = slots[locate(text, signature)];
  characters += text;
  ends.push_back(characters.size());
  slot = {signature, static_cast<uint32_t>(text.size()), size() - 1};
  return slot.number;
}

void TextIndex::reserve(size_t count) {
  ends.reserve(count);
  if (slotsFor(count) > slots.size())
    rehash(slotsFor(count));
}

void TextIndex::rehash(size_t numSlots) {
  std::vector<Slot> larger;
  resizeLarge(larger, numSlots);
  size_t mask = larger.size() - 1;
  for (Slot slot : slots) {
    if (slot.number == missing)
      continue;
    size_t place = homeOf(slot.signature) & mask;
    while (larger[place].number != missing)
      place = (place + 1) & mask;
    larger[place] = slot;
  }
  slots = std::move(larger);
}

} // namespace espalier
