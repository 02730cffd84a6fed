// Transposes a field's values, from example by example to lane by lane.

#include "espalier/Runtime/Gatherer.h"

#include "espalier/Support/WidestVectors.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstring>
#include <span>
#include <utility>

namespace espalier {
namespace {

/// Two of the widest vectors.
constexpr int64_t mostLanes = 2 * abi::alignment / sizeof(float);

/// Every processor transposes squares of 16 bytes a side cheaply.
template <typename Word>
constexpr int64_t side = 16 / sizeof(Word);

/// By lane: an example's part of `Column::entry`.
struct Lists {
  const int32_t *origin;
  std::span<const int32_t> shifts;
};

/// Whether each list's entries are there, and follow one another. That is how
/// the readers leave real fields.
ESPALIER_INLINED bool areRuns(Lists lists, int64_t count) {
  constexpr int64_t n = 8;
  using Line [[gnu::vector_size(n * sizeof(int32_t))]] = uint32_t;
  constexpr Line steps = {0, 1, 2, 3, 4, 5, 6, 7};
  Line differences = {};
  uint32_t any = 0;
  for (int32_t shift : lists.shifts) {
    const int32_t *entries = lists.origin + shift;
    any |= entries[0] == 0;
    if (count < n) {
      for (int32_t i = 1; i < count; ++i)
        any |= entries[i] - i != entries[0];
      continue;
    }
    Line own, expected = steps + uint32_t(entries[0]);
    std::memcpy(&own, entries + count - n, sizeof own);
    differences |= own ^ (expected + uint32_t(count - n));
    for (int64_t i = 0; i < count - n; i += n, expected += n) {
      std::memcpy(&own, entries + i, sizeof own);
      differences |= own ^ expected;
    }
  }
  for (int64_t i = 0; i < n; ++i)
    any |= differences[i];
  return any == 0;
}

/// Transposes as many squares side by side as make up the `Lane`s.
template <typename Word, int64_t... Lane>
ESPALIER_INLINED void
transposeSquares(const Word *const *sources, int64_t first,
                 const int64_t *places, Word *to,
                 std::integer_sequence<int64_t, Lane...>) {
  constexpr int64_t n = side<Word>, lanes = sizeof...(Lane);
  using Line [[gnu::vector_size(lanes * sizeof(Word))]] = Word;
  using Side [[gnu::vector_size(n * sizeof(Word))]] = Word;
  std::array<Line, n> lines;
#pragma GCC unroll 4
  for (int64_t i = 0; i < n; ++i) {
    Side low, high;
    std::memcpy(&low, sources[i] + first, sizeof low);
    std::memcpy(&high, sources[i + lanes - n] + first, sizeof high);
    lines[i] = __builtin_shufflevector(low, high, Lane...);
  }
#pragma GCC unroll 2
  for (int64_t round = 1; round < n; round *= 2) {
    std::array<Line, n> old = lines;
#pragma GCC unroll 2
    for (int64_t i = 0; i < n / 2; ++i) {
      lines[2 * i] = __builtin_shufflevector(
          old[i], old[i + n / 2],
          (Lane % 2 * lanes + Lane / n * n + Lane % n / 2)...);
      lines[2 * i + 1] = __builtin_shufflevector(
          old[i], old[i + n / 2],
          (Lane % 2 * lanes + Lane / n * n + Lane % n / 2 + n / 2)...);
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < n; ++i)
    std::memcpy(to + places[i], &lines[i], sizeof(Line));
}

/// Puts word i of each source side by side at `to + places[i]`. There must be
/// a square's worth of places. It finishes one before the next, since they may
/// be a power of two apart, and then few of them stay in the cache.
template <typename Word, int64_t Lanes>
ESPALIER_INLINED void transpose(std::span<const Word *const> sources,
                                std::span<const int64_t> places, Word *to) {
  constexpr int64_t n = side<Word>;
  for (int64_t next = 0; next < std::ssize(places); next += n) {
    int64_t first = std::min(next, std::ssize(places) - n);
    std::array<int64_t, n> own;
    std::copy_n(&places[first], n, own.begin());
    for (size_t lane = 0; lane < sources.size(); lane += Lanes)
      transposeSquares(&sources[lane], first, own.data(), to + lane,
                       std::make_integer_sequence<int64_t, Lanes>());
  }
}

/// Copies one field's values for a vector of examples, given by their entries.
template <typename Word>
struct Copier {
  const Word *pool;
  int64_t size; ///< Of a value, in words.
  std::span<const int64_t> places;

  bool canTranspose() const { return std::ssize(places) >= side<Word>; }

  void transposeRuns(Lists lists, Word *to) const {
    constexpr int64_t line = abi::alignment / sizeof(Word);
    std::array<const Word *, mostLanes> room;
    auto sources = std::span(room).first(lists.shifts.size());
    for (size_t lane = 0; lane < sources.size(); ++lane) {
      sources[lane] = pool + lists.origin[lists.shifts[lane]] * size;
      // They are more streams than the hardware follows.
      for (int64_t i = 0; i < std::min<int64_t>(std::ssize(places), 8 * line);
           i += line)
        __builtin_prefetch(sources[lane] + i);
    }
    if (std::ssize(sources) == side<Word>)
      transpose<Word, side<Word>>(sources, places, to);
    else
      withWidestVectors<transpose<Word, 2 * side<Word>>>(sources, places, to);
  }

  void copyEach(Lists lists, int64_t count, Word *to) const {
    for (int64_t i = 0; i < count; ++i)
      for (int64_t k = 0; k < size; ++k)
        for (Word *own = to + places[i * size + k];
             int32_t shift : lists.shifts)
          std::memcpy(own++, pool + lists.origin[shift + i] * size + k,
                      sizeof(Word));
  }
};

} // namespace

template <typename Word>
void Gatherer::gather(const GatherDecl &decl, const Column &column,
                      const abi::Frame &frame) {
  bool perExample = schema.columns[decl.column].perExample;
  int64_t lanes = program.alikeLanes, copies = frame.numCopies,
          count = perExample ? 1 : frame.numNodes,
          size = decl.values < 0 ? 0
                                 : program.buffers[decl.values].rowBytes /
                                       int64_t(sizeof(Word));
  assert(lanes <= mostLanes && lanes % side<Word> == 0);
  if (count == 0)
    return;
  // Both the dataset and `preorder` list an example's nodes in the same order.
  auto rowOf = [&](int64_t i) { return perExample ? 0 : frame.preorder[i]; };
  const int32_t *origin =
      column.entry.data() + (perExample ? 0 : frame.source[rowOf(0)]);
  const int32_t *shifts = perExample ? frame.exampleSource : frame.nodeShift;
  places.clear();
  for (int64_t i = 0; i < count; ++i)
    for (int64_t k = 0; k < size; ++k)
      places.push_back(rowOf(i) * copies * size + k * lanes);
  const Copier<Word> copier = {
      reinterpret_cast<const Word *>(column.pool.data()), size, places};

  auto *present = static_cast<uint8_t *>(
      decl.present < 0 ? nullptr : frame.buffers[decl.present]);
  auto *values = static_cast<Word *>(
      decl.values < 0 ? nullptr : frame.buffers[decl.values]);
  if (present)
    std::memset(present, 1, count * copies);
  for (int64_t copy = 0; copy < copies; copy += lanes) {
    Lists lists = {origin, std::span(shifts + copy, lanes)};
    bool runs = (present || copier.canTranspose()) &&
                withWidestVectors<areRuns>(lists, count);
    for (int64_t i = 0; present && !runs && i < count; ++i)
      for (int64_t lane = 0; lane < lanes; ++lane)
        present[rowOf(i) * copies + copy + lane] =
            origin[lists.shifts[lane] + i] != 0;
    if (runs && copier.canTranspose())
      copier.transposeRuns(lists, values + copy * size);
    else
      copier.copyEach(lists, count, values + copy * size);
  }
}

void Gatherer::gather(const Dataset &data, const abi::Frame &frame) {
  for (const GatherDecl &decl : program.gathers) {
    const Column &column = data.columns[decl.column];
    if (schema.columns[decl.column].type.kind == ValueType::Kind::Real &&
        schema.precision == Precision::F32)
      gather<uint32_t>(decl, column, frame);
    else
      gather<uint64_t>(decl, column, frame);
  }
}

} // namespace espalier
