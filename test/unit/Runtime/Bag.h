// A module written by hand against the ABI, and random data for it, so that the
// runtime can be tested without the compiler.
//
//   tree T { Word(word: Vocab, x: real)  Group(first: T?, rest: [T]) }
//   loss(t: T) { sum(dot(w, table[n.word]) * n.x for the words n of t) }

#ifndef ESPALIER_TEST_UNIT_RUNTIME_BAG_H
#define ESPALIER_TEST_UNIT_RUNTIME_BAG_H

#include "espalier/Data/Dataset.h"
#include "espalier/Model/Module.h"
#include "espalier/Support/Random.h"

#include <algorithm>
#include <cstring>

namespace espalier::bag {

inline constexpr int width = 700, numWords = 60;
enum Constructor { Word, Group };
enum ColumnName { WordColumn, XColumn };
enum ParameterName { Table, W };
enum Buffer { Loss, Seed, XGradient };

template <typename T>
T fieldOf(const abi::Frame &frame, int column, int row) {
  const abi::Field &field = frame.fields[column];
  return static_cast<const T *>(field.pool)[field.entry[frame.source[row]]];
}

inline double *reals(void *memory) { return static_cast<double *>(memory); }

inline const double *tableRow(const abi::Frame &frame, int row) {
  return static_cast<const double *>(frame.parameters[Table].values) +
         fieldOf<int64_t>(frame, WordColumn, row) * width;
}

/// It reads w from the packed copy, so a stale one gives a wrong loss.
inline double score(const abi::Frame &frame, int row) {
  double sum = 0;
  for (int i = 0; i < width; ++i)
    sum += reals(frame.packed)[i] * tableRow(frame, row)[i];
  return sum;
}

inline void pack(abi::Frame *frame, int64_t part, int64_t numParts) {
  for (int64_t i = part; i < width; i += numParts)
    reals(frame->packed)[i] =
        static_cast<const double *>(frame->parameters[W].values)[i];
}

inline void forward(abi::Frame *frame) {
  double *loss = reals(frame->buffers[Loss]);
  std::fill_n(loss, frame->numExamples, 0);
  for (int row = 0; row < frame->levelBegin[frame->numLevels]; ++row)
    loss[frame->tree[row]] +=
        score(*frame, row) * fieldOf<double>(*frame, XColumn, row);
}

/// The gradient of w is wrong by `Percent`.
template <int Percent>
void backward(abi::Frame *frame) {
  std::fill_n(reals(frame->buffers[XGradient]), frame->numNodes, 0);
  abi::Gradient &table = frame->gradients[Table];
  for (int row = 0; row < frame->levelBegin[frame->numLevels]; ++row) {
    double seed = reals(frame->buffers[Seed])[frame->tree[row]];
    reals(frame->buffers[XGradient])[row] = seed * score(*frame, row);
    seed *= fieldOf<double>(*frame, XColumn, row);
    auto word = int32_t(fieldOf<int64_t>(*frame, WordColumn, row));
    if (table.slotOfRow[word] < 0) {
      std::fill_n(reals(table.values) + table.numSlots * width, width, 0);
      table.rowOfSlot[table.numSlots] = word;
      table.slotOfRow[word] = int32_t(table.numSlots++);
    }
    for (int i = 0; i < width; ++i) {
      reals(table.values)[table.slotOfRow[word] * width + i] +=
          seed * reals(frame->packed)[i];
      reals(frame->gradients[W].values)[i] +=
          seed * tableRow(*frame, row)[i] * (1 + Percent / 100.0);
    }
  }
}

struct BagModule : Module {
  BagModule() {
    model.precision = Precision::F64;
    model.vocabularies = {{"Vocab"}};
    model.columns = {
        {"word", false, {.kind = ValueType::Kind::Vocabulary, .vocabulary = 0}},
        {"x"}};
    using enum FieldDecl::Arity;
    model.constructors = {
        {"Word"},
        {.name = "Group",
         .fields = {{.name = "first", .arity = Optional, .tree = 0, .slot = 0},
                    {.name = "rest", .arity = List, .tree = 0, .slot = 1}}}};
    model.numTreeSlots = 1;
    model.numChildSlots = 2;
    model.parameters = {{.name = "table",
                         .shape = {-1, width},
                         .tableVocabulary = 0,
                         .noise = {{.a = 0.1}}},
                        {.name = "w", .shape = {width}, .noise = {{.a = 0.1}}}};
    model.entries = {{.name = "loss", .types = {{}}}};

    using enum BufferDecl::Domain;
    only = {.needs = {{true, true}, {true}, "parent"},
            .keyColumns = {WordColumn},
            .buffers = {{Example, -1, 8}, {Example, -1, 8}, {Node, -1, 8}},
            .packedBytes = 1 << 20,
            .results = {{0, {Loss}}},
            .seeds = {Seed},
            .inputGradients = {XGradient},
            .pack = pack,
            .forward = forward,
            .backward = backward<0>};
  }

  const Schema &schema() const override { return model; }
  const Program &program(const ProgramRequest &) override { return only; }

  Schema model;
  Program only;
};

inline const ProgramRequest request = {{0}, 0, {Table, W}};

template <typename T>
void append(Column &column, T value, bool present) {
  column.pool.resize(std::max(column.pool.size(), sizeof value));
  column.entry.push_back(present ? column.pool.size() / sizeof value : 0);
  const auto *bytes = reinterpret_cast<const std::byte *>(&value);
  column.pool.insert(column.pool.end(), bytes, bytes + sizeof value);
}

template <typename T>
T valueOf(const Dataset &data, int column, int node) {
  T value;
  const Column &values = data.columns[column];
  std::memcpy(&value, &values.pool[values.entry[node] * sizeof value],
              sizeof value);
  return value;
}

/// Trees of 1 to `mostNodes` nodes. The table's last ten rows are never read.
inline Dataset randomData(int numExamples, int mostNodes, uint64_t seed) {
  Random random(seed, "bag");
  Dataset data = {.numExamples = numExamples, .files = {"bag"}};
  std::vector<std::vector<int32_t>> children;
  for (int e = 0; e < numExamples; ++e) {
    std::vector<int32_t> path; // From the root to the latest node.
    for (int64_t left = 1 + random.below(mostNodes); left > 0; --left) {
      if (!path.empty()) {
        path.resize(1 + random.below(std::ssize(path)));
        children[path.back()].push_back(int32_t(children.size()));
      }
      path.push_back(int32_t(children.size()));
      children.emplace_back();
    }
    data.treeBegin.push_back(int32_t(children.size()));
    data.origins.push_back({0, e + 1});
  }

  data.columns.resize(2);
  data.height.resize(children.size());
  for (size_t node = children.size(); node-- > 0;)
    for (int32_t child : children[node])
      data.height[node] = std::max(data.height[node], data.height[child] + 1);
  for (const std::vector<int32_t> &list : children) {
    data.constructor.push_back(list.empty() ? Word : Group);
    append(data.columns[WordColumn], random.below(numWords - 10), list.empty());
    append(data.columns[XColumn], random.normal(), list.empty());
    data.childBegin.push_back(int32_t(data.children.size()) + !list.empty());
    data.children.insert(data.children.end(), list.begin(), list.end());
    data.childBegin.push_back(int32_t(data.children.size()));
  }
  return data;
}

} // namespace espalier::bag

#endif
