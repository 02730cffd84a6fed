// An open-addressing table of texts.

#include "espalier/Data/TextIndex.h"

#include <algorithm>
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

/// Takes whole words, the last of which may overlap, since a loop over bytes
/// would mispredict the end of every text.
uint32_t hashOf(std::string_view text) {
  const char *bytes = text.data();
  size_t size = text.size();
  uint64_t hash = size, last = 0;
  if (size > 8) {
    for (size_t i = 0; i + 8 < size; i += 8)
      hash = mix(hash, load<uint64_t>(bytes + i));
    last = load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    last = load<uint32_t>(bytes) << 32 | load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    last = load<uint8_t>(bytes) << 24 | load<uint8_t>(bytes + size / 2) << 16 |
           load<uint8_t>(bytes + size - 1) << 8;
  }
  return static_cast<uint32_t>(mix(mix(hash, last), 0));
}

} // namespace

size_t TextIndex::locate(std::string_view text, uint32_t hash) const {
  size_t mask = slots.size() - 1;
  size_t place = hash & mask;
  while (slots[place].number != Missing &&
         (slots[place].hash != hash || (*this)[slots[place].number] != text))
    place = (place + 1) & mask;
  return place;
}

int32_t TextIndex::find(std::string_view text) const {
  return slots.empty() ? Missing : slots[locate(text, hashOf(text))].number;
}

int32_t TextIndex::insert(std::string_view text) {
  if (2 * ends.size() >= slots.size())
    grow();
  uint32_t hash = hashOf(text);
  Slot &slot = slots[locate(text, hash)];
  if (slot.number == Missing) {
    characters += text;
    ends.push_back(characters.size());
    slot = {hash, size() - 1};
  }
  return slot.number;
}

void TextIndex::grow() {
  std::vector<Slot> larger(std::max<size_t>(64, 2 * slots.size()));
  size_t mask = larger.size() - 1;
  for (Slot slot : slots) {
    if (slot.number == Missing)
      continue;
    size_t place = slot.hash & mask;
    while (larger[place].number != Missing)
      place = (place + 1) & mask;
    larger[place] = slot;
  }
  slots = std::move(larger);
}

} // namespace espalier
