// Compares outputs with inputs by identity, and locks them by a file beside.

#include "espalier/Session/Outputs.h"

#include "espalier/Support/Checksum.h"
#include "espalier/Support/Diagnostic.h"
#include "espalier/Support/Files.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace espalier {
namespace fs = std::filesystem;
namespace {

/// The output itself cannot hold the lock, since each save replaces it.
std::string lockFileOf(const std::string &path) {
  fs::path target = followLinks(path);
  return fs::absolute(target).replace_filename(
      ".espalier-" + Checksum().add(target.filename().string()).text() +
      ".lock");
}

/// Returns the locked file's descriptor, or -1 if it cannot be opened. A file
/// system that has no locks refuses nothing.
int lock(const std::string &path, const std::string &lockFile, int openFlags,
         int operation) {
  int descriptor = ::open(lockFile.c_str(), openFlags | O_CLOEXEC, 0666);
  if (descriptor >= 0 && ::flock(descriptor, operation | LOCK_NB) != 0 &&
      errno == EWOULDBLOCK) {
    ::close(descriptor);
    failInFile(path, "a run that is still going on writes this file; wait for "
                     "it, or write to another");
  }
  return descriptor;
}

} // namespace

void Inputs::add(const std::string &path, Content content) {
  if (path.empty())
    return;
  Content &known =
      files.emplace(fs::absolute(path == "-" ? "/dev/stdin" : path), content)
          .first->second;
  if (content == Content::Other)
    known = content;
}

void Inputs::add(const Settings &settings) {
  add(settings.weights, Content::Weights);
  for (const std::string &path : settings.companionFiles())
    add(path);
}

void Inputs::checkOutput(const std::string &path, Content content) const {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored))
    for (const auto &[input, holds] : files)
      if ((content != Content::Weights || holds != Content::Weights) &&
          fs::equivalent(path, input, ignored))
        failInFile(path, "this file is also an input, and would be lost; "
                         "write to another");
  if (int free = lock(path, lockFileOf(path), O_RDONLY, LOCK_SH); free >= 0)
    ::close(free);
  checkWritable(path);
}

OutputLock::OutputLock(const std::string &path) : lockFile(lockFileOf(path)) {
  // The last holder may remove the file between its opening and its locking.
  for (struct stat status = {}; status.st_nlink == 0;) {
    if (descriptor >= 0)
      ::close(descriptor);
    descriptor = lock(path, lockFile, O_RDWR | O_CREAT, LOCK_EX);
    if (descriptor < 0 || ::fstat(descriptor, &status) != 0)
      failInFile(lockFile,
                 std::string("cannot lock the file: ") + std::strerror(errno));
  }
}

OutputLock::~OutputLock() {
  ::unlink(lockFile.c_str());
  ::close(descriptor);
}

} // namespace espalier
