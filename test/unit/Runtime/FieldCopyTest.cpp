// The copies of large fields.

#include "espalier/Runtime/FieldCopy.h"

#include <gtest/gtest.h>
#include <numeric>
#include <random>

namespace espalier {
namespace {

constexpr FieldCopyDecl decl = {
    .column = 0, .outer = 2, .length = 131, .inner = 3, .pitch = 136};
constexpr int64_t elements = decl.outer * decl.length * decl.inner;
constexpr int32_t numEntries = 40, numNodes = 200;

double *poolOf(Dataset &data) {
  return reinterpret_cast<double *>(data.columns[0].pool.data());
}

/// Nodes take the entries in turn, and no two elements are equal.
Dataset makeData() {
  Dataset data;
  Column &column = data.columns.emplace_back();
  for (int32_t node = 0; node < numNodes; ++node)
    column.entry.push_back(node % numEntries);
  column.pool.resize(numEntries * elements * sizeof(double));
  std::iota(poolOf(data) + elements, poolOf(data) + numEntries * elements, 1.0);
  return data;
}

bool holds(abi::Field copy, Dataset &data, std::span<const int32_t> nodes) {
  for (size_t row = 0; row < nodes.size(); ++row) {
    const double *want =
        poolOf(data) + data.columns[0].entry[nodes[row]] * elements;
    const double *got = static_cast<const double *>(copy.pool) +
                        copy.entry[row] * decl.slotElements();
    for (int64_t block = 0; block < decl.outer; ++block)
      for (int64_t i = 0; i < decl.length; ++i)
        for (int64_t line = 0; line < decl.inner; ++line)
          if (got[(block * decl.inner + line) * decl.pitch + i] != *want++)
            return false;
  }
  return true;
}

TEST(FieldCopy, HoldsEveryChunkAsItGrowsAndEvicts) {
  Dataset data = makeData();
  FieldCopy copy(decl, Precision::F64, Memory::Use::Sparse);
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int chunk = 0; chunk < 400; ++chunk) {
    std::vector<int32_t> nodes(random() % (2 + chunk / 6));
    for (int32_t &node : nodes)
      node = int32_t(random() % numNodes);
    ASSERT_TRUE(holds(copy.fetch(data, nodes), data, nodes)) << chunk;
  }
}

TEST(FieldCopy, CopiesAValueOnceUntilItForgets) {
  Dataset data = makeData(), before = data;
  FieldCopy copy(decl, Precision::F64, Memory::Use::Sparse);
  std::vector<int32_t> first = {0, 1, 2}, second = {numEntries + 2, 1, 0};
  copy.fetch(data, first);
  poolOf(data)[elements] = -1;
  EXPECT_TRUE(holds(copy.fetch(data, second), before, second));
  copy.forget();
  EXPECT_TRUE(holds(copy.fetch(data, second), data, second));
}

} // namespace
} // namespace espalier
