// When the sums of a backward pass are so long that they keep residues.

#ifndef ESPALIER_RUNTIME_LONGSUMS_H
#define ESPALIER_RUNTIME_LONGSUMS_H

#include "espalier/Model/ABI.h"
#include "espalier/Model/Schema.h"

#include <algorithm>

namespace espalier {

/// Each member of a large family may loop over all the others.
inline int64_t pairsInLargeFamilies(const Schema &schema,
                                    const abi::Frame &frame) {
  constexpr int64_t large = 16;
  int64_t slots = schema.numChildSlots, pairs = 0;
  for (size_t c = 0; c < schema.constructors.size(); ++c) {
    if (int fixed = schema.constructors[c].fixedChildren();
        fixed >= 0 && fixed <= large)
      continue;
    const int32_t *levels = frame.levelBegin + c * frame.numLevels;
    for (int64_t row = levels[0]; row < levels[frame.numLevels]; ++row) {
      int64_t family =
          frame.edgeBegin[(row + 1) * slots] - frame.edgeBegin[row * slots];
      pairs += family > large ? family * family : 0;
    }
  }
  return pairs;
}

/// About how many terms a frame's rows can add to one place, besides those.
inline int64_t termsOfRows(const Schema &schema, const abi::Frame &frame) {
  int64_t terms = frame.numExamples + std::max(frame.numNodes, frame.numEdges);
  for (size_t c = 0; c < schema.columns.size(); ++c)
    terms += schema.columns[c].list ? frame.items[c].count : 0;
  return terms;
}

/// A plain sum of fewer terms is off by less than a part in 10,000 of their
/// magnitudes, even if all of them round the same way.
inline constexpr int64_t mostPlainTerms = 2048;
inline bool isLongSum(Precision precision, int64_t terms) {
  return precision == Precision::F32 && terms > mostPlainTerms;
}

/// The distance that `abi::Frame` and `abi::Gradient` hold, by two addresses.
inline int64_t distanceInFloats(uint64_t from, uint64_t to) {
  return int64_t(to - from) / int64_t(sizeof(float));
}

} // namespace espalier

#endif
