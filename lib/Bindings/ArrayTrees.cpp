// Walks a caller's nodes from their roots, trusting none of the numbers.

#include "ArrayTrees.h"

#include "Tensors.h"
#include "espalier/Data/Limits.h"
#include "espalier/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>

namespace espalier::bindings {
namespace {

class TreeWalker {
public:
  TreeWalker(const Schema &schema, const espalier_arrays &arrays, Dataset &out)
      : schema(schema), arrays(arrays), out(out),
        constructors(
            givenArray(arrays.constructors, arrays.num_nodes, "constructors")),
        children(givenArray(arrays.children, arrays.num_children, "children")),
        number(constructors.size(), -1), open(constructors.size()) {
    if (!constructors.empty())
      given(arrays.child_begin, "child_begin");
  }

  void walk(int32_t root, int tree, int32_t example);
  std::vector<int32_t> finish();

private:
  /// A node whose children, a range of the dataset's, are being visited.
  struct Frame {
    int32_t node, next, end;
  };

  bool isNode(int32_t node) const {
    return node >= 0 && node < arrays.num_nodes;
  }
  std::string range() const {
    return fmt::format("; there are {}, numbered from 0",
                       counted(arrays.num_nodes, "node"));
  }
  void enter(int32_t node, int tree);
  void deal(int32_t node, const ConstructorDecl &constructor);

  const Schema &schema;
  const espalier_arrays &arrays;
  Dataset &out;
  std::span<const int32_t> constructors, children;
  // By the caller's node.
  std::vector<int32_t> number; ///< Its latest place in the dataset.
  std::vector<bool> open;
  std::vector<int32_t> sources;
  std::vector<Frame> frames;
};

/// Shares the node's children among its constructor's child fields.
void TreeWalker::deal(int32_t node, const ConstructorDecl &constructor) {
  int32_t begin = arrays.child_begin[node], end = arrays.child_begin[node + 1];
  if (begin < 0 || end < begin || end > arrays.num_children)
    refuse(fmt::format("child_begin gives node {} the children from {} to {}, "
                       "which is no range of the {} there are",
                       node, begin, end, arrays.num_children));
  int32_t next = begin;
  int slots = 0;
  for (const FieldDecl &field : constructor.fields) {
    if (field.column >= 0)
      continue;
    int32_t first = next;
    while (next < end &&
           (next == first || field.arity == FieldDecl::Arity::List) &&
           (!arrays.child_fields || arrays.child_fields[next] == field.slot))
      out.children.push_back(children[next++]);
    if (next == first && field.arity == FieldDecl::Arity::One)
      refuse(fmt::format("node {} is a {}, but has no child for the field '{}'",
                         node, constructor.name, field.name));
    out.childBegin.push_back(int32_t(out.children.size()));
    ++slots;
  }
  if (next < end)
    refuse(fmt::format("node {} has {}, but the fields of {} take only {}",
                       node, counted(end - begin, "child", "children"),
                       constructor.name, next - begin));
  out.childBegin.insert(out.childBegin.end(), schema.numChildSlots - slots,
                        int32_t(out.children.size()));
}

void TreeWalker::enter(int32_t node, int tree) {
  int32_t k = constructors[node];
  const TreeDecl &decl = schema.trees[tree];
  int last = decl.firstConstructor + decl.numConstructors - 1;
  if (k < decl.firstConstructor || k > last)
    refuse(fmt::format(
        "node {} has the constructor {}, but those of {} are {} to {}", node, k,
        decl.name, decl.firstConstructor, last));
  if (std::max(sources.size(), out.children.size() + children.size()) >
      limits::datasetItems)
    refuse(fmt::format("the data has more than the limit of {} nodes or edges",
                       limits::datasetItems));
  number[node] = out.numNodes();
  open[node] = true;
  sources.push_back(node);
  out.constructor.push_back(k);
  out.height.push_back(0);
  auto begin = int32_t(out.children.size());
  deal(node, schema.constructors[k]);
  frames.push_back({node, begin, int32_t(out.children.size())});
}

/// A node that an earlier tree has too is copied: a tree is a range of nodes.
void TreeWalker::walk(int32_t root, int tree, int32_t example) {
  if (!isNode(root))
    refuse(fmt::format("example {} has the root {}{}", example, root, range()));
  int32_t first = out.numNodes();
  for (enter(root, tree); !frames.empty();) {
    Frame &frame = frames.back();
    if (frame.next == frame.end) {
      open[frame.node] = false;
      frames.pop_back();
      continue;
    }
    int32_t child = out.children[frame.next];
    if (!isNode(child))
      refuse(fmt::format("node {} has the child {}{}", frame.node, child,
                         range()));
    if (open[child])
      refuse(fmt::format("the nodes form a cycle: node {} is its own "
                         "descendant, as the child of node {}",
                         child, frame.node));
    if (number[child] < first) {
      enter(child, tree);
      continue;
    }
    out.children[frame.next++] = number[child];
    int32_t &height = out.height[number[frame.node]];
    height = std::max(height, out.height[number[child]] + 1);
  }
  out.treeBegin.push_back(out.numNodes());
}

std::vector<int32_t> TreeWalker::finish() {
  if (auto stray = std::ranges::find(number, -1); stray != number.end())
    refuse(fmt::format("node {} is in no tree: no root leads to it",
                       stray - number.begin()));
  return std::move(sources);
}

} // namespace

std::vector<int32_t> bindTrees(const Schema &schema,
                               const espalier_arrays &arrays, Dataset &data) {
  if (arrays.num_examples <= 0)
    refuse("the data has no examples");
  std::span roots =
      givenArray(arrays.roots,
                 int64_t(arrays.num_examples) * schema.numTreeSlots, "roots");
  TreeWalker walker(schema, arrays, data);
  data.files = {"<arrays>"};
  for (size_t next = 0; data.numExamples < arrays.num_examples;
       ++data.numExamples) {
    for (const FieldDecl &argument : schema.arguments)
      if (argument.column < 0)
        walker.walk(roots[next++], argument.tree, data.numExamples);
    data.origins.push_back({0, data.numExamples + 1});
  }
  return walker.finish();
}

} // namespace espalier::bindings
