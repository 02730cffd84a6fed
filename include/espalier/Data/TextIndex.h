// Numbers distinct texts in the order of their first appearance.

#ifndef ESPALIER_DATA_TEXTINDEX_H
#define ESPALIER_DATA_TEXTINDEX_H

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace espalier {

/// Every word of a corpus goes through one of these, so it is a flat table
/// that allocates nothing for each text.
class TextIndex {
public:
  static constexpr int32_t missing = -1;

  int32_t size() const { return static_cast<int32_t>(ends.size()); }
  /// Valid until the next `insert`.
  std::string_view operator[](int32_t number) const {
    size_t begin = number ? ends[number - 1] : 0;
    return {characters.data() + begin, ends[number] - begin};
  }
  int32_t find(std::string_view text) const;
  /// The text's number, which is `size()` if it is new.
  int32_t insert(std::string_view text);
  /// Makes room for `count` texts in all.
  void reserve(size_t count);

private:
  /// A text of up to 8 bytes is its own signature, so most look-ups read
  /// nothing but their slot. A longer one has a hash.
  struct Slot {
    uint64_t signature = 0;
    uint32_t size = 0;
    int32_t number = missing;
  };
  size_t locate(std::string_view text, uint64_t signature) const;
  int32_t addNew(std::string_view text, uint64_t signature);
  void rehash(size_t numSlots);

  std::string characters;
  std::vector<size_t> ends;
  std::vector<Slot> slots;
};

} // namespace espalier

#endif
