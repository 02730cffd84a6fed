// One example's nodes as people see them: by place, constructor and fields.

#ifndef ESPALIER_TRAINING_OUTLINE_H
#define ESPALIER_TRAINING_OUTLINE_H

#include "espalier/Data/Dataset.h"
#include "espalier/Data/Vocabulary.h"

namespace espalier {

/// Nodes are numbered from 0 within the example, in pre-order. All text is
/// printable. The arguments must outlive it.
class Outline {
public:
  Outline(const Schema &schema, const Vocabularies &vocabularies,
          const Dataset &data, int32_t example);

  struct Edge {
    int32_t parent; ///< -1 for the edge that leads to a root.
    int32_t child;
    int32_t depth; ///< Of the child, by this edge.
    const FieldDecl *field;
    int32_t position; ///< In a list field.

    /// Such as "left" or "items[2]".
    std::string name() const;
  };
  struct Field {
    std::string name, text;
    bool isWord; ///< Whether it is of a vocabulary.
  };

  int32_t size() const { return int32_t(firstEdges.size()); }
  /// In pre-order.
  const std::vector<Edge> &edges() const { return allEdges; }
  /// The first edge that leads to a node. A shared node has others.
  const Edge &edgeInto(int32_t node) const {
    return allEdges[firstEdges[node]];
  }
  bool isFirst(const Edge &edge) const {
    return &edge == &edgeInto(edge.child);
  }

  const ConstructorDecl &constructorOf(int32_t node) const;
  /// The data that were read, and are present.
  std::vector<Field> fieldsOf(int32_t node) const;
  /// Such as "Leaf(label=2, word='film')".
  std::string describe(int32_t node) const;
  /// Such as "t.left.items[2]". The middle of a long one is left out.
  std::string pathTo(int32_t node) const;

private:
  const Schema &schema;
  const Vocabularies &vocabularies;
  const Dataset &data;
  int32_t begin;
  std::vector<Edge> allEdges;
  std::vector<size_t> firstEdges;
};

/// The integer of a column that is not real, at a node or an example.
int64_t integerAt(const Column &column, int32_t row);

/// A number or a tensor in a few characters, from its first elements.
std::string describeReals(const Shape &shape, const double *first);
/// How many elements `describeReals` reads at most.
inline constexpr int64_t realsDescribed = 5;

} // namespace espalier

#endif
