// Lays a set of examples out in the rows that generated code walks.

#ifndef ESPALIER_RUNTIME_SCHEDULER_H
#define ESPALIER_RUNTIME_SCHEDULER_H

#include "espalier/Data/Dataset.h"
#include "espalier/Model/Module.h"
#include "espalier/Runtime/ItemRows.h"
#include "espalier/Runtime/KeyRows.h"

#include <memory>
#include <span>

namespace espalier {

class Rosters;

/// An example's nodes, a range of the dataset's.
struct NodeRange {
  int32_t begin, end;
  int32_t size() const { return end - begin; }
};

inline NodeRange nodesOf(const Schema &schema, const Dataset &data,
                         int32_t example) {
  size_t first = size_t(example) * schema.numTreeSlots;
  return {data.treeBegin[first], data.treeBegin[first + schema.numTreeSlots]};
}

/// Takes time linear in the examples' size, and allocates only to grow.
class Scheduler {
public:
  Scheduler(const Schema &schema, const Program &program);
  ~Scheduler();

  /// Fills the frame's counts, index arrays and keys. They point into the
  /// scheduler, and last until the next call.
  void schedule(const Dataset &data, std::span<const int32_t> examples,
                abi::Frame &frame);
  /// The same for examples that are alike, of which it lays out only the first.
  /// It keeps the layout that it has if they are like those of the last call.
  void scheduleAlike(const Dataset &data, std::span<const int32_t> examples,
                     bool likeLast, abi::Frame &frame);
  /// Whether some node of the last schedule is the child of two edges.
  bool sharesSubtrees() const {
    return edgeChild.size() + numRoots > source.size();
  }

private:
  void listTrees(const Dataset &data);
  void listNodes(const Dataset &data);
  void sortNodes();
  void linkChildren(const Dataset &data);
  int32_t linkRows(const Dataset &data, size_t begin, size_t end, auto slots,
                   auto children, int32_t next);
  void linkParents();

  const Schema &schema;
  const Program &program;
  int64_t numLevels = 0;
  size_t numRoots = 0, numEdges = 0;
  /// By tree: the number of its root in the dataset.
  std::vector<int32_t> treeSource;
  /// By place in `preorder`: the place in `levelBegin`, and the tree.
  std::vector<int32_t> levelOf, treeOf;
  // As in `abi::Frame`.
  std::vector<int32_t> levelBegin, edgeBegin, edgeChild, constructor, height,
      tree, source, parent, index, depth, treeBegin, preorder, exampleSource,
      nodeShift;
  std::unique_ptr<Rosters> rosters; ///< Null if the itinerary is empty.
  ItemRows items;
  KeyRows keys;
};

} // namespace espalier

#endif
