// Writes to the terminal, keeping results and progress out of each other's way.

#include "Console.h"

#include "espalier/Support/Error.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace espalier::commands {
namespace {

bool barIsDrawn = false;

void eraseBar() {
  if (std::exchange(barIsDrawn, false))
    std::fputs("\r\x1b[K", stderr);
}

bool errorsGoToTerminal() {
  const char *terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) &&
         !(terminal && std::string_view(terminal) == "dumb");
}

size_t terminalWidth() {
  winsize size = {};
  bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : 80;
}

} // namespace

void printResult(std::string_view text) {
  eraseBar();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0)
    throw Error(std::string("error: cannot write to standard output: ") +
                std::strerror(errno));
}

void printDiagnostic(std::string_view text) {
  if (text.empty())
    return;
  eraseBar();
  std::fwrite(text.data(), 1, text.size(), stderr);
  if (!text.ends_with('\n'))
    std::fputc('\n', stderr);
}

ProgressBar::ProgressBar(bool wanted) : shown(wanted && errorsGoToTerminal()) {}

ProgressBar::~ProgressBar() {
  if (shown)
    eraseBar();
}

bool ProgressBar::due() const {
  return shown && std::chrono::steady_clock::now() - lastDrawn >
                      std::chrono::milliseconds(100);
}

void ProgressBar::draw(std::string_view before, double fraction,
                       std::string_view after) {
  constexpr int length = 24;
  std::string bar(size_t(std::clamp(fraction, 0.0, 1.0) * length), '=');
  bar.resize(length, ' ');
  std::string line =
      std::string(before) + " [" + bar + "] " + std::string(after);
  // A line that wraps cannot be drawn over.
  line.resize(std::min(line.size(), terminalWidth() - 1));
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  barIsDrawn = true;
  lastDrawn = std::chrono::steady_clock::now();
}

} // namespace espalier::commands
