// A real field as one tensor, with a row for each example or node that has it.

#ifndef ESPALIER_LIB_BINDINGS_FIELDS_H
#define ESPALIER_LIB_BINDINGS_FIELDS_H

#include "Tensors.h"
#include "espalier/Session/Examples.h"

namespace espalier::bindings {

/// Where one value of a field is kept.
struct FieldRow {
  int column;
  int32_t owner; ///< A node or an example.
};

/// Those that have a value in one of a field's columns, in order.
std::vector<FieldRow> rowsOf(const Examples &examples,
                             std::span<const int> columns);

/// The shape that the columns of one real field have in common.
const Shape &fieldShape(const Schema &schema, std::span<const int> columns);

/// Gives a real field these values, by `rowsOf` or, if the data lacks the
/// field, a row for each example or node that declares it.
void supply(Examples &examples, const espalier_tensor &values);

} // namespace espalier::bindings

#endif
