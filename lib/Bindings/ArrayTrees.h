// Checks the trees of a caller's flat arrays, and puts them in pre-order.

#ifndef ESPALIER_LIB_BINDINGS_ARRAYTREES_H
#define ESPALIER_LIB_BINDINGS_ARRAYTREES_H

#include "espalier/Data/Dataset.h"
#include "espalier/espalier.h"

namespace espalier::bindings {

/// Fills all but the dataset's columns. Returns, by its nodes, the caller's.
std::vector<int32_t> bindTrees(const Schema &schema,
                               const espalier_arrays &arrays, Dataset &data);

} // namespace espalier::bindings

#endif
