// Makes examples from a caller's flat arrays.

#ifndef ESPALIER_LIB_BINDINGS_ARRAYTREES_H
#define ESPALIER_LIB_BINDINGS_ARRAYTREES_H

#include "espalier/Data/Read.h"
#include "espalier/Session/Examples.h"
#include "espalier/espalier.h"

namespace espalier::bindings {

/// Fills all but the dataset's columns. Returns, by its nodes, the caller's.
std::vector<int32_t> bindTrees(const Schema &schema,
                               const espalier_arrays &arrays, Dataset &data);

/// Settles the vocabularies that are not, unless it fails.
Examples readArrays(const Schema &schema, const espalier_arrays &arrays,
                    Vocabularies &vocabularies, ReadReport &report);

} // namespace espalier::bindings

#endif
