// A dataset that outlives the call that read it, and so may lack fields that a
// later call needs.

#ifndef ESPALIER_BINDINGS_EXAMPLES_H
#define ESPALIER_BINDINGS_EXAMPLES_H

#include "espalier/Bindings/Tensors.h"
#include "espalier/Data/Dataset.h"
#include "espalier/Data/Vocabulary.h"

#include <functional>

namespace espalier::bindings {

struct Examples {
  using Reader = std::function<Dataset(const Needs &)>;

  /// Reads what `needs` says, and nothing else.
  static Examples read(const Schema &schema, const Needs &needs,
                       const Reader &reader);
  /// Reads every field that the data has.
  static Examples readAvailable(const Schema &schema, const Reader &reader);
  /// Settles the vocabularies that are not, unless it fails.
  static Examples fromArrays(const Schema &schema,
                             const espalier_arrays &arrays,
                             Vocabularies &vocabularies);

  Examples select(std::span<const int64_t> examples) const;

  /// Throws the error that reading for these needs would have given.
  void require(const Needs &needs) const;

  /// Gives a real field these values, by `rowsOf` or, if the data lacks the
  /// field, a row for each example or node that declares it.
  void supply(const espalier_tensor &values);

  /// Where one value of a field is kept.
  struct Row {
    int column;
    int32_t owner; ///< A node or an example.
  };
  /// Those that have a value in one of a field's columns, in order.
  std::vector<Row> rowsOf(std::span<const int> columns) const;

  const Schema *schema = nullptr;
  Dataset data;
  /// By column and by tree slot: the diagnostic of one that is not there.
  std::vector<std::string> missingColumns, missingTrees;
  /// Which of the model's successive vocabularies numbered the texts.
  int64_t numbering = 0;
  /// The vocabularies that lack a text which this data would have given them.
  std::vector<int> outgrown;
};

/// The shape that the columns of one real field have in common.
const Shape &fieldShape(const Schema &schema, std::span<const int> columns);

} // namespace espalier::bindings

#endif
