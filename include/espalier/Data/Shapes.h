// Finds the examples that are alike.

#ifndef ESPALIER_DATA_SHAPES_H
#define ESPALIER_DATA_SHAPES_H

#include "espalier/Data/Dataset.h"

namespace espalier {

/// Fills `data.shapes`, once the trees and their fields are final.
void findShapes(const Schema &schema, Dataset &data);

} // namespace espalier

#endif
