// A counting sort of nodes by constructor and height, and the index arrays
// that follow from it.

#include "espalier/Runtime/Scheduler.h"

#include "Rosters.h"

#include <algorithm>
#include <new>
#include <numeric>

namespace espalier {

Scheduler::Scheduler(const Schema &schema, const Program &program)
    : schema(schema), program(program) {
  const Itinerary &itinerary = program.itinerary;
  if (!itinerary.orders.empty() || !itinerary.stops.empty())
    rosters = std::make_unique<Rosters>(schema, itinerary);
}

Scheduler::~Scheduler() = default;

void Scheduler::schedule(const Dataset &data, std::span<const int32_t> examples,
                         abi::Frame &frame) {
  exampleSource.assign(examples.begin(), examples.end());
  listTrees(data);
  listNodes(data);
  sortNodes();
  linkChildren(data);
  if (!program.needs.uniqueParents.empty())
    linkParents();

  frame.numExamples = std::ssize(examples);
  frame.numNodes = std::ssize(source);
  frame.numEdges = std::ssize(edgeChild);
  frame.numLevels = numLevels;
  frame.levelBegin = levelBegin.data();
  frame.edgeBegin = edgeBegin.data();
  frame.edgeChild = edgeChild.data();
  frame.constructor = constructor.data();
  frame.height = height.data();
  frame.tree = tree.data();
  frame.source = source.data();
  frame.parent = parent.data();
  frame.index = index.data();
  frame.depth = depth.data();
  frame.treeBegin = treeBegin.data();
  frame.preorder = preorder.data();
  frame.exampleSource = exampleSource.data();
  frame.numCopies = 0;
  keys.list(schema, program, data, frame);
  if (rosters)
    rosters->complete(data, frame);
  items.list(schema, program.needs, data, frame);
}

void Scheduler::scheduleAlike(const Dataset &data,
                              std::span<const int32_t> examples, bool likeLast,
                              abi::Frame &frame) {
  if (!likeLast)
    schedule(data, examples.first(1), frame);
  int64_t lanes = program.alikeLanes;
  frame.numExamples = std::ssize(examples);
  frame.numCopies = (frame.numExamples + lanes - 1) / lanes * lanes;
  exampleSource.assign(examples.begin(), examples.end());
  exampleSource.resize(frame.numCopies, examples.back());
  nodeShift.resize(frame.numCopies);
  int32_t first = treeSource.empty() ? 0 : treeSource.front();
  std::ranges::transform(exampleSource, nodeShift.begin(),
                         [&](int32_t example) {
                           return nodesOf(schema, data, example).begin - first;
                         });
  frame.exampleSource = exampleSource.data();
  frame.nodeShift = nodeShift.data();
}

/// Rows visit a tree's nodes in an order that no hardware guesses. `size` is
/// the same for all trees, since loops of varying length would cost more in
/// mispredictions than the spare lines do.
static void prefetchTree(const Schema &schema, const Dataset &data, size_t root,
                         size_t size) {
  auto prefetch = [](const std::vector<int32_t> &array, size_t begin,
                     size_t count) {
    constexpr size_t line = abi::alignment / sizeof(int32_t), most = 16 * line;
    size_t end = begin + std::min(count + line, most);
    for (; !array.empty() && begin < end; begin += line)
      __builtin_prefetch(&array[std::min(begin, array.size() - 1)]);
  };
  size_t slots = schema.numChildSlots;
  prefetch(data.childBegin, root * slots, size * slots);
  prefetch(data.children, data.childBegin[root * slots], size);
  for (size_t c = 0; c < data.columns.size(); ++c)
    if (!schema.columns[c].perExample)
      prefetch(data.columns[c].entry, root, size);
}

void Scheduler::listTrees(const Dataset &data) {
  size_t trees = schema.numTreeSlots, slots = schema.numChildSlots;
  treeSource.resize(exampleSource.size() * trees);
  treeBegin.resize(treeSource.size() + 1);
  numLevels = 0;
  numRoots = numEdges = 0;
  for (size_t t = 0; int32_t example : exampleSource)
    for (size_t own = example * trees; own < (example + 1) * trees;
         ++own, ++t) {
      int32_t root = data.treeBegin[own], end = data.treeBegin[own + 1];
      treeSource[t] = root;
      treeBegin[t + 1] = treeBegin[t] + (end - root);
      if (root == end)
        continue;
      ++numRoots;
      numEdges += data.childBegin[end * slots] - data.childBegin[root * slots];
      numLevels = std::max<int64_t>(numLevels, data.height[root] + 1);
    }
}

void Scheduler::listNodes(const Dataset &data) {
  if (schema.constructors.size() * numLevels >= INT32_MAX)
    throw std::bad_alloc();
  levelOf.resize(treeBegin.back());
  treeOf.resize(treeBegin.back());
  size_t usual = treeBegin.back() / std::max<size_t>(numRoots, 1);
  for (size_t t = 0; t < treeSource.size(); ++t) {
    int32_t root = treeSource[t], first = treeBegin[t],
            size = treeBegin[t + 1] - first;
    prefetchTree(schema, data, root, usual);
    const int32_t *constructors = data.constructor.data() + root,
                  *heights = data.height.data() + root;
    int32_t *levels = levelOf.data() + first, *trees = treeOf.data() + first;
    auto count = int32_t(numLevels);
#pragma clang loop vectorize(assume_safety) interleave(disable)
    for (int32_t i = 0; i < size; ++i) {
      levels[i] = constructors[i] * count + heights[i];
      trees[i] = int32_t(t);
    }
  }
}

void Scheduler::sortNodes() {
  for (auto *array : {&constructor, &height, &tree, &source, &preorder})
    array->resize(treeBegin.back());
  levelBegin.assign(schema.constructors.size() * numLevels + 1, 0);
  for (size_t place = 0; place < preorder.size(); ++place)
    preorder[place] = levelBegin[levelOf[place] + 1]++;
  std::partial_sum(levelBegin.begin(), levelBegin.end(), levelBegin.begin());
  for (size_t place = 0; place < preorder.size(); ++place)
    preorder[place] += levelBegin[levelOf[place]];
  // A load waits for the places of earlier stores, so those that scatter have a
  // loop to themselves. For a moment, `source` holds a row's place.
  const int32_t *rows = preorder.data();
  int32_t *places = source.data();
#pragma clang loop vectorize(assume_safety) vectorize_width(4)
  for (int32_t place = 0, end = treeBegin.back(); place < end; ++place)
    places[rows[place]] = place;
  for (size_t row = 0; row < source.size(); ++row) {
    int32_t place = source[row], t = tree[row] = treeOf[place];
    source[row] = place - treeBegin[t] + treeSource[t];
  }
  const int32_t *range = levelBegin.data();
  for (int32_t c = 0; c < std::ssize(schema.constructors); ++c) {
    std::fill(constructor.data() + range[0],
              constructor.data() + range[numLevels], c);
    for (int32_t h = 0; h < numLevels; ++h, ++range)
      std::fill(height.data() + range[0], height.data() + range[1], h);
  }
}

/// Links some rows, and returns the edge that follows theirs. `children` is how
/// many each has, or -1 if that varies.
int32_t Scheduler::linkRows(const Dataset &data, size_t begin, size_t end,
                            auto slots, auto children, int32_t next) {
  for (size_t row = begin; row < end; ++row) {
    const int32_t *own = &data.childBegin[source[row] * slots];
    int32_t first = own[0],
            count = children < 0 ? own[slots] - first : children;
    // These loops are too short for vectors.
#pragma clang loop vectorize(disable)
    for (int32_t slot = 0; slot < slots; ++slot)
      edgeBegin[row * slots + slot] =
          next + (children < 0 ? own[slot] - first : std::min(slot, count));
    // Both the dataset and `preorder` list a tree's nodes in the same order.
    int32_t shift = treeBegin[tree[row]] - treeSource[tree[row]];
#pragma clang loop vectorize(disable)
    for (int32_t i = 0; i < count; ++i)
      edgeChild[next + i] = preorder[data.children[first + i] + shift];
    next += count;
  }
  return next;
}

void Scheduler::linkChildren(const Dataset &data) {
  int64_t slots = schema.numChildSlots;
  edgeBegin.resize(source.size() * slots + 1);
  edgeChild.resize(numEdges);
  int32_t next = 0;
  for (size_t c = 0; c < schema.constructors.size(); ++c) {
    size_t begin = levelBegin[c * numLevels],
           end = levelBegin[(c + 1) * numLevels];
    if (begin == end)
      continue;
    // Leaves come first, and need no look at the data.
    size_t inner = levelBegin[c * numLevels + 1];
    std::fill(edgeBegin.data() + begin * slots,
              edgeBegin.data() + inner * slots, next);
    int children = schema.constructors[c].fixedChildren();
    constexpr std::integral_constant<int, 2> two;
    next = slots == two && children == two
               ? linkRows(data, inner, end, two, two, next)
               : linkRows(data, inner, end, slots, children, next);
  }
  edgeBegin.back() = next;
}

void Scheduler::linkParents() {
  size_t slots = schema.numChildSlots;
  parent.assign(source.size(), -1);
  index.assign(source.size(), 0);
  depth.assign(source.size(), 0);
  for (int32_t row : preorder) {
    int32_t first = edgeBegin[row * slots], end = edgeBegin[(row + 1) * slots];
    for (int32_t edge = first; edge < end; ++edge) {
      int32_t child = edgeChild[edge];
      parent[child] = row;
      index[child] = edge - first;
      depth[child] = depth[row] + 1;
    }
  }
}

} // namespace espalier
