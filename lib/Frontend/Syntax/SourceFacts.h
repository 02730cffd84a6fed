// The parts of a schema that come from the model's text, and are not in its IR.

#ifndef ESPALIER_LIB_FRONTEND_SYNTAX_SOURCEFACTS_H
#define ESPALIER_LIB_FRONTEND_SYNTAX_SOURCEFACTS_H

#include "Syntax.h"

#include "espalier/Model/Schema.h"

namespace espalier::frontend {

/// Fills in `Schema::optionPlaces` and `EntryDecl::sources`.
void addSourceFacts(const ModelSyntax &model, StringRef source, Schema &schema);

} // namespace espalier::frontend

#endif
