// Looks things up in a schema by the names that users give, and says which
// program each kind of work asks for.

#ifndef ESPALIER_MODEL_REQUESTS_H
#define ESPALIER_MODEL_REQUESTS_H

#include "espalier/Model/Module.h"
#include "espalier/Support/Error.h"

#include <string_view>

namespace espalier {

/// The entries of one kind, in the schema's order.
std::vector<int> entriesOf(const Schema &schema, EntryDecl::Kind kind);

/// Such as "the model has no parameter 'v'; expected w or b".
std::string modelLacks(std::string_view kind, std::string_view name,
                       const std::vector<std::string> &names);

// These throw InvalidOption if the model has nothing of the kind.

int findParameter(const Schema &schema, std::string_view name);
/// The loss, or the output of that name.
int findEntry(const Schema &schema, std::string_view name);
/// An entry, with its gradient for each parameter that is not frozen.
ProgramRequest gradientRequest(const Schema &schema, int entry,
                               const std::vector<std::string> &freeze);
/// The same, of the loss.
ProgramRequest gradientRequest(const Schema &schema,
                               const std::vector<std::string> &freeze);
/// The loss, if there is one, then the metrics.
ProgramRequest evaluationRequest(const Schema &schema);
ProgramRequest predictionRequest(const Schema &schema);

/// The programs that `espalier_forward` asks of a module that cannot compile,
/// besides those of the commands. For the loss and each output: the entry
/// alone; if it has a real value, with the gradient of all parameters that are
/// not frozen; and with that of all real columns too. One that does not compile
/// may be left out, at the cost of the calls that need it.
std::vector<ProgramRequest> libraryRequests(const Schema &schema);

} // namespace espalier

#endif
