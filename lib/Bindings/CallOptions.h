// Reads the options of a call as the command line's flags.

#ifndef ESPALIER_LIB_BINDINGS_CALLOPTIONS_H
#define ESPALIER_LIB_BINDINGS_CALLOPTIONS_H

#include "espalier/Session/Flags.h"

#include <functional>

namespace espalier::bindings {

/// Each is "key=value", or the key of a switch.
FlagUses parseOptions(const std::vector<std::string> &options);

/// Whether only `espalier_compile` takes it.
bool decidesCompilation(const Flag &flag);

/// Whether it says how files or text become examples.
bool decidesReading(const Flag &flag);

/// Refuses the first of the options that `isUnused` picks. `remedy` follows the
/// cause in the message.
void refuseUnused(const std::vector<std::string> &options,
                  const std::function<bool(const Flag &)> &isUnused,
                  const char *remedy);
bool isOneOf(const Flag &flag, std::initializer_list<std::string_view> keys);

/// Adds `uses` to `flags`, in place of earlier uses of the same flags.
void overrideFlags(FlagUses &flags, const FlagUses &uses);

/// Removes an option that is no flag. Returns its value, "" if it has none.
std::optional<std::string> takeOption(std::vector<std::string> &options,
                                      std::string_view key);

} // namespace espalier::bindings

#endif
