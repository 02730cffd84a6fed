// The syntax of the command line.

#ifndef ESPALIER_LIB_COMMANDS_ARGUMENTS_H
#define ESPALIER_LIB_COMMANDS_ARGUMENTS_H

#include "espalier/Commands/Commands.h"

namespace espalier::commands {

/// A command line whose syntax is right.
struct Invocation {
  Command command = Command::Check;
  std::string model;
  std::vector<std::string> data;
  FlagUses flags;
};

/// Nothing, if all that was asked for is the help or the version: that has been
/// printed. Throws UsageError.
std::optional<Invocation> parseArguments(const Host &host, int argc,
                                         const char *const *argv);

} // namespace espalier::commands

#endif
