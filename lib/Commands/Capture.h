// Lets a library run the commands without touching its host's terminal.

#ifndef ESPALIER_LIB_COMMANDS_CAPTURE_H
#define ESPALIER_LIB_COMMANDS_CAPTURE_H

#include <mutex>
#include <string>
#include <utility>

namespace espalier::commands {

/// The elements of tensors that are kept out of the JSON that refers to them.
struct RawTensors {
  std::mutex mutex;
  std::string bytes;
};

/// While it lives, it takes all that this thread prints, and stands in for the
/// signals that stop a run.
class Capture {
public:
  Capture() : outer(std::exchange(current, this)) {}
  ~Capture() { current = outer; }
  Capture(const Capture &) = delete;
  Capture &operator=(const Capture &) = delete;

  static inline thread_local Capture *current = nullptr;

  /// Null unless this thread's JSON is to leave its tensors there.
  static RawTensors *rawTensors() {
    return current ? current->tensors : nullptr;
  }
  bool wantsStop() const {
    return stop && __atomic_load_n(stop, __ATOMIC_RELAXED) != 0;
  }

  std::string results, diagnostics;
  RawTensors *tensors = nullptr;
  const volatile int *stop = nullptr;

private:
  Capture *outer;
};

} // namespace espalier::commands

#endif
