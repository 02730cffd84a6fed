// Reads the options of a call as the command line's flags.

#ifndef ESPALIER_LIB_BINDINGS_CALLOPTIONS_H
#define ESPALIER_LIB_BINDINGS_CALLOPTIONS_H

#include "Commands/Flags.h"

namespace espalier::bindings {

using FlagUses = std::vector<commands::Invocation::Use>;

/// Each is "key=value", or the key of a switch.
FlagUses parseOptions(const std::vector<std::string> &options);

/// Whether only `espalier_compile` takes it.
bool decidesCompilation(const commands::Flag &flag);

/// Adds `uses` to `flags`, in place of earlier uses of the same flags.
void overrideFlags(FlagUses &flags, const FlagUses &uses);

/// Removes an option that is no flag. Returns its value, "" if it has none.
std::optional<std::string> takeOption(std::vector<std::string> &options,
                                      std::string_view key);

} // namespace espalier::bindings

#endif
