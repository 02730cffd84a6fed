// A counting sort of a batch by shape.

#include "espalier/Runtime/AlikeGroups.h"

#include "espalier/Runtime/Scheduler.h"

#include <numeric>
#include <utility>

namespace espalier {

void AlikeGroups::sort(const Schema &schema, const Dataset &data,
                       std::span<const int32_t> batch, int64_t nodeLimit) {
  found.clear();
  common.clear();
  places.resize(batch.size());
  if (nodeLimit == 0 || std::ssize(data.shapes) != data.numExamples) {
    examples.clear();
    std::iota(places.begin(), places.end(), 0);
    return;
  }

  // Neighbours are often alike, and go together.
  const int32_t *shapes = data.shapes.data();
  auto forEachRun = [&](auto visit) {
    for (int32_t begin = 0, end = 0; begin < std::ssize(batch); begin = end) {
      int32_t shape = shapes[batch[end++]];
      while (end < std::ssize(batch) && shapes[batch[end]] == shape)
        ++end;
      visit(shape, begin, end - begin);
    }
  };
  common.reserve(batch.size() / leastExamples);
  counts.resize(std::max(counts.size(), data.shapes.size()));
  examples.resize(batch.size());
  found.reserve(common.capacity());
  forEachRun([&](int32_t shape, int32_t, int32_t size) {
    int32_t before = std::exchange(counts[shape], counts[shape] + size);
    if (before < leastExamples && before + size >= leastExamples &&
        nodesOf(schema, data, shape).size() < nodeLimit)
      common.push_back(shape);
  });
  int32_t grouped = 0;
  for (int32_t shape : common) {
    int32_t size = std::exchange(counts[shape], ~grouped);
    found.push_back({std::span(examples).subspan(grouped, size),
                     std::span(places).subspan(grouped, size)});
    grouped += size;
  }
  int32_t nextOfRest = grouped;
  forEachRun([&](int32_t shape, int32_t begin, int32_t size) {
    int32_t &count = counts[shape];
    int32_t to =
        count < 0 ? ~count : std::exchange(nextOfRest, nextOfRest + size);
    count = count < 0 ? count - size : 0;
    for (int32_t i = 0; i < size; ++i) {
      examples[to + i] = batch[begin + i];
      places[to + i] = begin + i;
    }
  });
  examples.resize(grouped);
  for (int32_t shape : common)
    counts[shape] = 0;
}

} // namespace espalier
