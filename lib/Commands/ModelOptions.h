// Checks the options that a model's source gives: `defaults` and `with`.

#ifndef ESPALIER_LIB_COMMANDS_MODELOPTIONS_H
#define ESPALIER_LIB_COMMANDS_MODELOPTIONS_H

#include "Flags.h"

namespace espalier::commands {

/// Throws an `Error` that points at the first option that no command can use.
/// The compiler cannot tell, as it knows no flag.
void checkModelOptions(const Schema &schema, const Invocation &invocation);

} // namespace espalier::commands

#endif
