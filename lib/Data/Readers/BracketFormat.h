// Chooses among the three bracket formats by trying each against the model.

#ifndef ESPALIER_LIB_DATA_READERS_BRACKETFORMAT_H
#define ESPALIER_LIB_DATA_READERS_BRACKETFORMAT_H

#include "Text/TextFile.h"

#include "espalier/Data/Read.h"

#include <functional>

namespace espalier::data {

/// How the first examples of a file fared in one format.
struct Trial {
  int64_t fitted = 0, failed = 0;
  int64_t malformed = 0; ///< Of those that failed.
  /// The nodes that were bound in each kind of example.
  int64_t nodesFitted = 0, nodesFailed = 0;
  bool reachedEnd = false;
  const char *firstPlace = nullptr;
  std::optional<InputError> firstError;
};

struct Choice {
  Format format = Format::Ptb;
  std::vector<std::string> notes; ///< For an error under this format.
  std::optional<InputError> warning;
};

/// `attempt` tries a format on at most so many examples: `sample` at first.
/// Throws an InputError that names `flag` if the data is ambiguous.
Choice chooseBracketFormat(const std::function<Trial(Format, int64_t)> &attempt,
                           int64_t sample, std::string_view flag);

} // namespace espalier::data

#endif
