// Rewrites of a raw tree before it is bound.

#ifndef ESPALIER_LIB_DATA_BIND_RESHAPE_H
#define ESPALIER_LIB_DATA_BIND_RESHAPE_H

#include "Readers/Record.h"

#include "espalier/Data/Read.h"

namespace espalier::data {

/// Applies `--collapse-unary` and then `--binarize` to a tree of ordered nodes.
void reshape(Record &record, Ref root, const ReadOptions &options);

/// Turns each `{"$ref": ...}` of a JSON tree into a link to its `$id`.
void resolveLinks(Record &record, Ref root);

} // namespace espalier::data

#endif
