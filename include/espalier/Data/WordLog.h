// Notes each use of a vocabulary, so that numbers can wait until the end.

#ifndef ESPALIER_DATA_WORDLOG_H
#define ESPALIER_DATA_WORDLOG_H

#include "espalier/Support/Prefault.h"

#include "espalier/Data/Read.h"

namespace espalier::data {

/// A text's number depends on how often all the others occur, and an example
/// may yet be dropped. So uses go into a log, which can be cut back.
class WordLog {
public:
  explicit WordLog(Vocabularies &vocabularies)
      : vocabularies(vocabularies), texts(vocabularies.size()) {}

  const Vocabulary &operator[](int vocabulary) const {
    return vocabularies[vocabulary];
  }

  /// Returns the text's place among those seen for the vocabulary. A use that
  /// is not `bound` only helps to settle it.
  int32_t add(int vocabulary, std::string_view text, bool bound) {
    int32_t place = texts[vocabulary].insert(text);
    if (uses.size() == uses.capacity()) [[unlikely]]
      claimMemory(uses.size() * sizeof(Use));
    uses.push_back({place, static_cast<uint32_t>(vocabulary), bound});
    return place;
  }

  size_t size() const { return uses.size(); }
  void reserve(double factor) { reserveTimes(uses, factor); }
  void truncate(size_t size) { uses.resize(size); }

  /// Settles the vocabularies that are not, and returns for each the number of
  /// every text that was seen.
  std::vector<std::vector<int64_t>> finish(ReadReport &report);

private:
  struct Use {
    int32_t text;
    uint32_t vocabulary : 31;
    uint32_t bound : 1;
  };

  Vocabularies &vocabularies;
  std::vector<TextIndex> texts;
  std::vector<Use> uses;
};

} // namespace espalier::data

#endif
