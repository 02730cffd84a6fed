// The one check of every file that is to be written: it replaces no input, and
// no run is writing it.

#ifndef ESPALIER_SESSION_OUTPUTS_H
#define ESPALIER_SESSION_OUTPUTS_H

#include "espalier/Session/Settings.h"

#include <map>

namespace espalier {

/// Whether a file holds weights, which other weights may replace.
enum class Content : uint8_t { Weights, Other };

/// The files that have been read, or will be.
class Inputs {
public:
  /// Standard input for `-`.
  void add(const std::string &path, Content content = Content::Other);
  /// All that the flags name.
  void add(const Settings &settings);

  /// Throws unless `path` can be written now, and that would lose no input,
  /// whatever links or folders it was reached through.
  void checkOutput(const std::string &path, Content content) const;

private:
  std::map<std::string, Content> files; ///< By absolute path.
};

/// While it lives, `checkOutput` refuses the path, in any process.
class OutputLock {
public:
  /// Throws if another has it.
  explicit OutputLock(const std::string &path);
  OutputLock(const OutputLock &) = delete;
  OutputLock &operator=(const OutputLock &) = delete;
  ~OutputLock();

private:
  std::string lockFile;
  int descriptor = -1;
};

} // namespace espalier

#endif
