// The one table of flags, for the command line, `defaults`, C and Python.

#ifndef ESPALIER_SESSION_FLAGS_H
#define ESPALIER_SESSION_FLAGS_H

#include "espalier/Session/Settings.h"

#include <span>

namespace espalier {

struct Flag {
  enum Trait : uint8_t {
    Repeats = 1,         ///< Each use adds a value.
    Compiles = 2,        ///< It can change what is compiled.
    CommandLineOnly = 4, ///< It has no place in `defaults`.
    StartsFresh = 8,     ///< As a default, it does not apply over weights.
  };
  struct Group {
    const char *title;
    std::vector<Command> commands; ///< Empty for all.
    bool serves(Command command) const;
  };

  const Group *group;
  std::string_view spellings; ///< Separated by commas, the long one last.
  std::string_view value;     ///< For the help; empty for a switch.
  std::string_view help;
  /// A switch gets "true" or "false". Throws InvalidOption.
  void (*apply)(Settings &settings, const std::string &text);
  int traits = 0;

  std::string_view name() const;
  /// In `defaults`.
  std::string key() const;
};

std::span<const Flag> allFlags();

struct FlagUse {
  const Flag *flag;
  std::string text;
};
using FlagUses = std::vector<FlagUse>;

/// The flags, over `defaults`. Throws UsageError for a bad flag, and
/// InvalidOption for a bad default, even one that a flag overrides.
Settings makeSettings(Command command, const FlagUses &flags,
                      const Options &defaults = {});

/// Refuses a constant of the optimiser or the schedule that would be ignored.
/// One of the model's own may be, if a flag chooses another optimiser or
/// schedule. Throws InvalidOption.
void checkTrainingOptions(const Schema &schema, const Settings &settings);

/// Whether these valid defaults call for compiling the model again.
bool changesCompilation(const Options &defaults);

/// Refuses a bad option in the model's `defaults` or in a `with`, at its place
/// in the source, which is called `model`.
void checkModelOptions(const Schema &schema, const std::string &model);

} // namespace espalier

#endif
