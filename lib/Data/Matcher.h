// Chooses the constructor of a raw node, and deals its children to the fields.

#ifndef ESPALIER_LIB_DATA_MATCHER_H
#define ESPALIER_LIB_DATA_MATCHER_H

#include "Attachments.h"

#include "espalier/Data/Dataset.h"

namespace espalier::data {

class Matcher {
public:
  Matcher(const Schema &schema, Keys &keys, Attachments &attachments);

  /// Returns the first constructor of `tree` that fits, or throws a Fault.
  /// Extends `childBegin` by the node's slots, and `children` by its raw
  /// children, which the caller must replace by their numbers.
  int match(int tree, Record &record, Ref node, Dataset &dataset);

  /// A later constructor that a node of this one would fit too, or null.
  const ConstructorDecl *shadowedBy(int constructor, Record &record, Ref node);

private:
  struct ChildField {
    const FieldDecl *decl;
    Key key; ///< Of `from` or of `having`.
  };
  struct Pattern {
    const ConstructorDecl *decl;
    Key guard = -1;
    std::vector<ChildField> children;
    std::vector<Key> dataKeys;
    /// How many children in order the fields take.
    int64_t least = 0, most = 0;
  };
  /// The keys under which a tree's constructors look for children in JSON.
  struct ChildKeys {
    std::vector<Key> named, having;
  };
  struct KeyedChild {
    Key key;
    Ref node;
  };

  bool guardHolds(const Pattern &pattern, Record &record, Ref node);
  bool fits(const Pattern &pattern, Record &record, Ref node);
  void collectKeyed(const ChildKeys &keys, const Record &record, Ref node);
  int ownerOf(const Pattern &pattern, const Record &record,
              KeyedChild child) const;
  bool takesKeyed(const Pattern &pattern, const Record &record);
  void deal(const Pattern &pattern, const Record &record, Ref node,
            Dataset &dataset) const;
  [[noreturn]] void failToFit(int tree, Record &record, Ref node);
  std::string describeChildren(const Record &record, Ref node) const;

  const Schema &schema;
  Attachments &attachments;
  std::vector<Pattern> patterns;    ///< By constructor.
  std::vector<ChildKeys> childKeys; ///< By tree.

  /// Of the JSON node in hand: its children, and its values under a child's key
  /// that are no nodes.
  std::vector<KeyedChild> keyed, strays;
  std::vector<int64_t> counts;
};

} // namespace espalier::data

#endif
