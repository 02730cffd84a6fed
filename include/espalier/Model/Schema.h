// What the runtime half knows of a model: its trees, fields, parameters and
// entry points. Everything refers to everything else by index.

#ifndef ESPALIER_MODEL_SCHEMA_H
#define ESPALIER_MODEL_SCHEMA_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace espalier {

enum class Precision : uint8_t { F32, F64 };

inline size_t bytesOf(Precision precision) {
  return precision == Precision::F32 ? 4 : 8;
}

/// Empty for a scalar.
using Shape = std::vector<int64_t>;

inline int64_t elementsOf(const Shape &shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    count *= size;
  return count;
}

/// Options by name, each as it would be typed on the command line.
using Options = std::map<std::string, std::string>;

struct VocabularyDecl {
  enum class Kind : uint8_t { Open, Sized, Closed };
  std::string name;
  Kind kind = Kind::Open;
  int64_t size = 0;               ///< Sized and closed.
  std::vector<std::string> texts; ///< Closed.
  int64_t minCount = 1;
  bool lowercase = false;
};

struct ValueType {
  enum class Kind : uint8_t { Real, Int, Bool, Class, Vocabulary };
  Kind kind = Kind::Real;
  Shape shape;         ///< Real.
  int64_t classes = 0; ///< Class.
  int vocabulary = -1; ///< Vocabulary.
};

/// The values of one data field, for all nodes or for all examples. The
/// constructors of a tree share a column where name and type agree.
struct ColumnDecl {
  std::string name; ///< The field's name, which two columns may share.
  bool perExample = false;
  ValueType type;
  /// Of a column that no field has: each example holds the number of this text
  /// in the vocabulary, or -1 if it lacks the text.
  std::optional<std::string> text;
  /// Whether it has a value at each position of the axis: see Data/Axis.h.
  bool perPosition = false;
  /// Of a `per` field of type `real[V]`: that vocabulary, if it is closed.
  int tokens = -1;
  /// Whether each node or example has a list of such values, its items.
  bool list = false;
};

/// A field of a constructor or of an example.
struct FieldDecl {
  enum class Arity : uint8_t { One, Optional, List };
  std::string name;
  std::string from; ///< The attribute to read; by default, the name.
  std::optional<std::string> having;
  Arity arity = Arity::One;
  int column = -1; ///< A data field's column.
  int tree = -1;   ///< The tree type of a child, or of an example's tree.
  /// A child's place among its constructor's child fields; a tree's place
  /// among the example's trees.
  int slot = -1;
  /// The value where the data has none, row-major. An integer, a bool or a
  /// vocabulary's number is one element.
  std::optional<std::vector<double>> fallback;
};

struct ConstructorDecl {
  /// `when attribute in [texts]`.
  struct Guard {
    std::string attribute;
    std::vector<std::string> texts;
  };
  std::string name;
  int tree = 0;
  std::vector<FieldDecl> fields;
  std::optional<Guard> guard;

  /// How many children each of its nodes has, or -1 if that varies.
  int fixedChildren() const {
    int count = 0;
    for (const FieldDecl &field : fields) {
      if (field.tree >= 0 && field.arity != FieldDecl::Arity::One)
        return -1;
      count += field.tree >= 0;
    }
    return count;
  }
};

/// Constructors are numbered across the model, tree after tree.
struct TreeDecl {
  std::string name;
  int firstConstructor = 0;
  int numConstructors = 0;
};

/// A name has one for each tree that has all its constructors.
struct OrderDecl {
  std::string name;
  int tree = 0;
  std::vector<int> constructors; ///< Ascending.
  int byColumn = -1;             ///< What it is sorted by; -1 for pre-order.
};

struct ParameterDecl {
  /// `scale` times a draw from normal(0, a), uniform(a, b) or Glorot's uniform.
  struct Noise {
    enum class Kind : uint8_t { Normal, Uniform, Glorot };
    Kind kind = Kind::Normal;
    double a = 0, b = 0;
    std::vector<double> scale; ///< Repeated like `initial`.
  };
  std::string name;
  /// A table's first dimension is -1: it has a row for each text of
  /// `tableVocabulary`, an open vocabulary.
  Shape shape;
  int tableVocabulary = -1;
  bool frozen = false;
  /// Element i starts at initial[i % initial.size()] plus all the noise.
  std::vector<double> initial;
  std::vector<Noise> noise;
  Options options; ///< From `with { ... }`.
};

/// How the columns of an entry point nest when printed: a tuple of parts, or
/// else the next column.
struct ResultFormat {
  bool tuple = false;
  std::vector<ResultFormat> parts;
};

struct EntryDecl {
  enum class Kind : uint8_t { Loss, Output, Metric };
  /// The set after `for`, of some node of the example.
  enum class Over : uint8_t { Example, Nodes, Children, Siblings, Field };
  Kind kind = Kind::Loss;
  std::string name; ///< "loss" for the loss.
  Over over = Over::Example;
  std::string overField; ///< The list field of Over::Field.
  /// One for each column. A metric has one, or two for a correlation.
  std::vector<ValueType> types;
  ResultFormat format;
  /// What it is computed from, by keys such as "loss", "fn state" and "const
  /// H": a constant's value, or a digest of a declaration's tokens. Checkpoints
  /// keep these texts, so they must not change with a release. Empty for IR.
  Options sources;
  /// Whether it is computed at each position of the axis. A loss is their sum.
  bool perPosition = false;
};

/// Where a name stands in a model's source.
struct SourcePlace {
  int64_t line = 0;   ///< From 1.
  int64_t offset = 0; ///< In bytes, into `text`.
  std::string text;   ///< The whole line.
  std::string file;   ///< Empty for the model itself.
};

struct Schema {
  Precision precision = Precision::F32;
  std::vector<VocabularyDecl> vocabularies;
  std::vector<ColumnDecl> columns;
  std::vector<TreeDecl> trees;
  std::vector<ConstructorDecl> constructors;
  /// The fields of an example: the loss's arguments, in order, then the rest.
  std::vector<FieldDecl> arguments;
  int numLossArguments = 0;
  /// How many of the arguments are trees.
  int numTreeSlots = 0;
  /// The most child fields that any constructor has, and at least 1.
  int numChildSlots = 1;
  std::vector<ParameterDecl> parameters;
  std::vector<EntryDecl> entries;
  Options constants; ///< Each as `-D` would take it.
  Options defaults;  ///< By the flags' names, with `_` for `-`.
  /// The constants that `-D` set, and those that a weights file set to another
  /// value than the source gives them.
  std::vector<std::string> overridden;
  /// By "defaults.KEY" and "PARAMETER.KEY". A model in IR has none, nor has an
  /// option on a line of several kilobytes.
  std::map<std::string, SourcePlace> optionPlaces;
  std::vector<OrderDecl> orders;
  std::string axis; ///< The name after `per`; empty if no field has one.
};

/// The part of the data that a program reads. The rest may be missing.
struct Needs {
  std::vector<bool> columns;   ///< By column.
  std::vector<bool> treeSlots; ///< By tree slot.
  /// A built-in, such as `parent`, that rules out shared subtrees; or empty.
  std::string uniqueParents;
};

} // namespace espalier

#endif
