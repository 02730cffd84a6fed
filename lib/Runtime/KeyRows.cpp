// The keys of a batch: the distinct values of a field, and those that repeat.

#include "espalier/Runtime/KeyRows.h"

#include <bit>
#include <cstring>
#include <unordered_map>

namespace espalier {

/// Repeats take their own passes over a weight and its gradient, which cost
/// about as much as this many rows of a product.
static constexpr int64_t leastSavedRows = 8;

/// The rows of one node of the data share a key, whose value is the first row.
void KeyRows::findCopies(const abi::Frame &frame, Table &table) {
  std::unordered_map<int32_t, int32_t> known;
  for (int32_t row = 0; row < frame.numNodes; ++row) {
    auto [found, isNew] = known.try_emplace(frame.source[row], known.size());
    if (isNew)
      table.value.push_back(row);
    table.ofNode[row] = found->second;
  }
}

/// The hash table is sized by the nodes, so a large vocabulary costs nothing.
void KeyRows::findValues(const Column &column, const abi::Frame &frame,
                         Table &table) {
  if (column.entry.empty())
    return;
  buckets.assign(std::bit_ceil(2 * table.ofNode.size() + 1), -1);
  size_t mask = buckets.size() - 1;
  for (size_t row = 0; row < table.ofNode.size(); ++row) {
    int32_t entry = column.entry[frame.source[row]];
    if (entry == 0)
      continue;
    int64_t value = 0;
    std::memcpy(&value, &column.pool[entry * sizeof value], sizeof value);
    size_t bucket = (uint64_t(value) * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (buckets[bucket] >= 0 && table.value[buckets[bucket]] != value)
      bucket = (bucket + 1) & mask;
    if (buckets[bucket] < 0) {
      buckets[bucket] = int32_t(table.value.size());
      table.value.push_back(value);
    }
    table.ofNode[row] = buckets[bucket];
  }
}

/// No branch depends on the data, since nothing could predict it.
void KeyRows::findRepeats(const RepeatsDecl &decl, int64_t numSlots,
                          const Column &column, const abi::Frame &frame,
                          Table &table) {
  if (column.entry.empty())
    return;
  leaves.resize(frame.numEdges + 1);
  size_t numLeaves = 0;
  for (auto [parent, slot] : decl.below) {
    const int32_t *rows = frame.levelBegin + parent * frame.numLevels;
    for (int32_t row = rows[0]; row < rows[frame.numLevels]; ++row) {
      const int32_t *edges = frame.edgeBegin + row * numSlots + slot;
      for (int32_t edge = edges[0]; edge < edges[1]; ++edge) {
        int32_t child = leaves[numLeaves] = frame.edgeChild[edge];
        numLeaves += int(frame.constructor[child] == decl.leaf) &
                     int(column.entry[frame.source[child]] != 0);
      }
    }
  }
  leaves.resize(numLeaves);

  const Table &all = tables[decl.column];
  tallies.assign(all.value.size(), {});
  table.value.resize(numLeaves / 2 + 1);
  int32_t count = 0;
  int64_t savedRows = 0;
  for (int32_t leaf : leaves) {
    Tally &tally = tallies[all.ofNode[leaf]];
    bool isSecond = ++tally.leaves == 2;
    tally.repeat = isSecond ? count : tally.repeat;
    table.value[count] = leaf;
    count += isSecond;
    savedRows += tally.leaves >= 2;
  }
  if (savedRows < leastSavedRows)
    return table.value.clear();
  table.value.resize(count);
  for (int32_t leaf : leaves)
    table.ofNode[leaf] = tallies[all.ofNode[leaf]].repeat;
}

void KeyRows::list(const Schema &schema, const Program &program,
                   const Dataset &data, abi::Frame &frame) {
  tables.resize(schema.columns.size() + program.repeats.size());
  keys.resize(tables.size());
  auto fill = [&](size_t place, int32_t ofOthers, auto find) {
    Table &table = tables[place];
    table.ofNode.assign(frame.numNodes, ofOthers);
    table.value.clear();
    find(table);
    keys[place] = {std::ssize(table.value), table.ofNode.data(),
                   table.value.data()};
  };
  for (int column : program.keyColumns)
    fill(column, 0, [&](Table &table) {
      if (schema.columns[column].perPosition)
        findCopies(frame, table);
      else
        findValues(data.columns[column], frame, table);
    });
  bool wouldCollide = frame.spread && !program.seeds.empty();
  for (size_t place = schema.columns.size();
       const RepeatsDecl &decl : program.repeats)
    fill(place++, -1, [&](Table &table) {
      if (!wouldCollide)
        findRepeats(decl, schema.numChildSlots, data.columns[decl.column],
                    frame, table);
    });
  frame.keys = keys.data();
}

} // namespace espalier
