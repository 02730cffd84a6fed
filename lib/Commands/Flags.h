// Every flag, and the settings that flags and a model's `defaults` produce.

#ifndef ESPALIER_LIB_COMMANDS_FLAGS_H
#define ESPALIER_LIB_COMMANDS_FLAGS_H

#include "espalier/Data/Read.h"
#include "espalier/Model/CompileOptions.h"
#include "espalier/Training/Options.h"

#include <span>

namespace espalier::commands {

/// A bad command line: exit status 2. `what()` is the cause alone.
class UsageError : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

enum class Command : uint8_t {
  Check,
  Train,
  Eval,
  Predict,
  Grad,
  Inspect,
  Build,
  Devices
};

/// NAME=VALUE.
struct Assignment {
  std::string name, value;
};

struct Settings {
  CompileOptions compile;
  int device = -1; ///< As `Module::deviceNumber`.
  std::string emit = "exe";
  std::string weights, output;
  int threads = 0; ///< 0 is every core.
  bool json = false, quiet = false, profile = false;

  ReadOptions read;
  std::vector<Assignment> vectors, vocab;

  /// Its batch, seed and reduction serve the other commands too.
  TrainingOptions training;
  std::vector<std::string> dev;
  std::string log, plot;
  bool resume = false;
  std::optional<int64_t> checkpointEvery;

  std::vector<std::string> wrt;
  bool byNode = false, check = false;

  int64_t example = 1;
  std::string parameter;
};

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

/// A command line whose syntax is right.
struct Invocation {
  struct Use {
    const Flag *flag;
    std::string text;
  };
  Command command = Command::Check;
  std::string model;
  std::vector<std::string> data;
  std::vector<Use> flags;

  bool has(std::string_view key) const;
};

/// The flags, over `defaults`. Throws UsageError for a bad flag, and
/// InvalidOption for a bad default, even one that a flag overrides.
Settings makeSettings(const Invocation &invocation, const Options &defaults);

/// Whether these valid defaults call for compiling the model again.
bool changesCompilation(const Options &defaults);

} // namespace espalier::commands

#endif
