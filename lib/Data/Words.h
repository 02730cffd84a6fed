// Notes each use of a vocabulary, so that numbers can wait until the end.

#ifndef ESPALIER_LIB_DATA_WORDS_H
#define ESPALIER_LIB_DATA_WORDS_H

#include "Memory.h"

#include "espalier/Data/Read.h"

#include <array>
#include <span>
#include <utility>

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
    addWaiting();
    return note(vocabulary, texts[vocabulary].insert(text), bound);
  }
  /// A bound use whose look-up waits for the next `addWaiting` or `add`, which
  /// stores one more than its place in `entry`. A look-up on its own would
  /// stall on a cache miss.
  void addSoon(int vocabulary, std::string_view text, int32_t &entry) {
    if (numWaiting == waiting.size())
      addWaiting();
    uint64_t signature = texts[vocabulary].prepare(text);
    waiting[numWaiting++] = {text, signature, &entry, vocabulary};
  }
  void addWaiting() {
    for (const Waiting &use :
         std::span(waiting).first(std::exchange(numWaiting, 0)))
      *use.entry =
          1 + note(use.vocabulary,
                   texts[use.vocabulary].insert(use.text, use.signature),
                   /*bound=*/true);
  }

  size_t size() const { return uses.size(); }
  void reserve(double factor) { reserveTimes(uses, factor); }
  void truncate(size_t size) {
    uses.resize(size);
    numWaiting = 0;
  }

  /// Settles the vocabularies that are not, and returns for each the number of
  /// every text that was seen.
  std::vector<std::vector<int64_t>> finish(ReadReport &report);

private:
  struct Use {
    int32_t text;
    uint32_t vocabulary : 31;
    uint32_t bound : 1;
  };
  struct Waiting {
    std::string_view text;
    uint64_t signature;
    int32_t *entry;
    int vocabulary;
  };

  [[gnu::always_inline]] int32_t note(int vocabulary, int32_t place,
                                      bool bound) {
    uses.push_back({place, static_cast<uint32_t>(vocabulary), bound});
    return place;
  }

  Vocabularies &vocabularies;
  std::vector<TextIndex> texts;
  std::vector<Use> uses;
  std::array<Waiting, 64> waiting{};
  size_t numWaiting = 0;
};

} // namespace espalier::data

#endif
