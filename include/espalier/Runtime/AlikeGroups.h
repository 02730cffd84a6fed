// Takes the examples that can share one schedule out of a batch.

#ifndef ESPALIER_RUNTIME_ALIKEGROUPS_H
#define ESPALIER_RUNTIME_ALIKEGROUPS_H

#include "espalier/Data/Dataset.h"

#include <span>

namespace espalier {

/// Takes time linear in the batch, and allocates only to grow.
class AlikeGroups {
public:
  /// Some examples that are alike, with their places in the batch.
  struct Group {
    std::span<const int32_t> examples, places;
  };

  /// Fewer run faster among the rest of the batch.
  static constexpr int32_t leastExamples = 8;

  /// Groups only examples of fewer nodes than `nodeLimit`.
  void sort(const Schema &schema, const Dataset &data,
            std::span<const int32_t> batch, int64_t nodeLimit);

  // These keep the batch's order, and last until the next call.
  std::span<const Group> groups() const { return found; }
  /// The places of the examples that are in no group.
  std::span<const int32_t> rest() const {
    return std::span(places).subspan(examples.size());
  }

private:
  std::vector<Group> found;
  std::vector<int32_t> examples, places, common;
  /// By shape: 0 between calls, then its examples' number, and at last, if it
  /// has a group, the complement of where the next of them goes.
  std::vector<int32_t> counts;
};

} // namespace espalier

#endif
