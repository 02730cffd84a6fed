// Runs a function in a forked process, so that it changes no state in this one.

#include "RunInSubprocess.h"

#include "espalier/Support/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace espalier {

/// The child writes this after its result to show success, since a host that
/// ignores SIGCHLD gets no exit status.
static constexpr llvm::StringLiteral endMark = "\nthe end";

[[noreturn]] static void
answer(int pipe, llvm::function_ref<std::string()> compute) noexcept {
  llvm::raw_fd_ostream(pipe, /*shouldClose=*/true) << compute() << endMark;
  _exit(0);
}

std::string runInSubprocess(const std::string &what,
                            llvm::function_ref<std::string()> compute) {
  auto cannotStart = [&] {
    return Error("error: cannot start a process for " + what + ": " +
                 llvm::sys::StrError());
  };
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    throw cannotStart();
  llvm::scope_exit closeOurs([&] { close(ends[0]); });
  pid_t child = fork();
  if (child == 0)
    answer(ends[1], compute);
  close(ends[1]);
  if (child < 0)
    throw cannotStart();

  llvm::SmallString<0> bytes;
  llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(ends[0], bytes));
  llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  llvm::StringRef result = bytes;
  if (!result.consume_back(endMark))
    throw Error("error: " + what + " failed");
  return result.str();
}

} // namespace espalier
