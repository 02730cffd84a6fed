// Keeps an OpenCL driver's own LLVM from disturbing the process, and ours from
// disturbing it.

#ifndef ESPALIER_LIB_RUNTIME_DEVICES_ISOLATION_H
#define ESPALIER_LIB_RUNTIME_DEVICES_ISOLATION_H

#include <array>
#include <csignal>

namespace espalier::devices {

/// If this process exports an LLVM, loads the installed OpenCL drivers so that
/// each prefers its own symbols. The OpenCL loader then finds them loaded; left
/// to itself, it would bind parts of their LLVM to ours. Throws `Error`.
void loadOpenCLDriversApart();

/// Puts back the handlers of signals from outside, which a driver's LLVM
/// replaces as it starts.
class KeepSignalHandlers {
public:
  KeepSignalHandlers();
  ~KeepSignalHandlers();
  KeepSignalHandlers(const KeepSignalHandlers &) = delete;
  KeepSignalHandlers &operator=(const KeepSignalHandlers &) = delete;

private:
  static constexpr std::array signals = {SIGHUP,  SIGINT,  SIGQUIT,
                                         SIGPIPE, SIGTERM, SIGUSR1,
                                         SIGUSR2, SIGXCPU, SIGXFSZ};
  std::array<struct sigaction, signals.size()> saved = {};
};

} // namespace espalier::devices

#endif
