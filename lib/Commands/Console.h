// Standard output and standard error.

#ifndef ESPALIER_LIB_COMMANDS_CONSOLE_H
#define ESPALIER_LIB_COMMANDS_CONSOLE_H

#include "espalier/Support/Text.h"

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace espalier::commands {

/// To standard output, at once. Throws `Error` if it cannot be written.
void printResult(std::string_view text);
/// To standard error, ending the line if the text does not.
void printDiagnostic(std::string_view text);

/// A line of standard error that is redrawn in place, if that is a terminal.
/// Whatever is printed next erases it.
class ProgressBar {
public:
  explicit ProgressBar(bool wanted);
  ~ProgressBar();
  ProgressBar(const ProgressBar &) = delete;
  ProgressBar &operator=(const ProgressBar &) = delete;

  /// Whether it is time to draw again.
  bool due() const;
  void draw(std::string_view before, double fraction, std::string_view after);

private:
  bool shown;
  std::chrono::steady_clock::time_point lastDrawn;
};

} // namespace espalier::commands

#endif
