// What the commands do differently in an executable that cannot compile.

#ifndef ESPALIER_LIB_COMMANDS_EXECUTABLE_H
#define ESPALIER_LIB_COMMANDS_EXECUTABLE_H

#include "Flags.h"

namespace espalier::commands {

/// Throws UsageError for a flag that asks for other code than was `built`.
void refuseRecompiling(const CompileOptions &built,
                       const Invocation &invocation);

} // namespace espalier::commands

#endif
