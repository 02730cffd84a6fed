// Reads whole files, and writes them so that a failure loses nothing.

#include "espalier/Support/Files.h"

#include "espalier/Support/Diagnostic.h"
#include "espalier/Support/Prefault.h"

#include <fmt/format.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace espalier {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void failWithErrno(const std::string &path, const char *action) {
  int code = errno;
  failInFile(path, fmt::format("cannot {} the file: {}", action,
                               std::generic_category().message(code)));
}

bool isSpecial(const std::string &path) {
  std::error_code error;
  return fs::is_other(path, error);
}

/// Makes a rename last. Not every file system can, and the file is whole
/// either way, so a failure is no error.
void syncFolderOf(const fs::path &file) {
  int folder = ::open((file.parent_path() / ".").c_str(),
                      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return;
  ::fsync(folder);
  ::close(folder);
}

} // namespace

std::string followLinks(const std::string &link) {
  constexpr int mostLinks = 40;
  fs::path path = link;
  std::error_code error;
  for (int i = 0; i < mostLinks && fs::is_symlink(path, error); ++i)
    path = path.parent_path() / fs::read_symlink(path, error);
  return path;
}

bool isStream(const std::string &path) {
  std::error_code error;
  return isSpecial(path) || fs::equivalent(path, "/dev/stdout", error) ||
         fs::equivalent(path, "/dev/stderr", error);
}

InputFile::InputFile(std::string file)
    : path(std::move(file)),
      number(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (number < 0)
    fail();
}

InputFile::~InputFile() { ::close(number); }

void InputFile::fail() const { failWithErrno(path, "read"); }

std::optional<uint64_t> InputFile::size() const {
  struct stat status{};
  if (::fstat(number, &status) != 0 || !S_ISREG(status.st_mode))
    return std::nullopt;
  return status.st_size;
}

std::string InputFile::readAll() const try {
  // One byte more than the file, so that its end is seen without growing.
  size_t room = size().value_or(1 << 16) + 1;
  std::string bytes;
  reserveLarge(bytes, room);
  bytes.resize(room);
  size_t filled = 0;
  while (true) {
    if (filled == bytes.size())
      resizeLarge(bytes, 2 * filled);
    ssize_t count = ::read(number, &bytes[filled], bytes.size() - filled);
    if (count == 0)
      break;
    if (count > 0)
      filled += count;
    else if (errno != EINTR)
      fail();
  }
  bytes.resize(filled);
  return bytes;
} catch (const std::bad_alloc &) {
  failInFile(path, "there is not enough memory to read the file");
}

void InputFile::readAt(uint64_t offset, uint64_t size, void *out) const {
  for (uint64_t done = 0; done < size;) {
    ssize_t count = ::pread(number, static_cast<char *>(out) + done,
                            size - done, static_cast<off_t>(offset + done));
    if (count == 0)
      failInFile(path, "the file was cut short while it was being read");
    if (count > 0)
      done += count;
    else if (errno != EINTR)
      fail();
  }
}

std::string readFile(const std::string &path) {
  return InputFile(path).readAll();
}

AtomicFile::AtomicFile(std::string file, bool executable)
    : path(std::move(file)) {
  if (isSpecial(path)) {
    descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
      fail();
    return;
  }
  fs::path real = followLinks(path);
  target = real;
  struct stat old{};
  bool exists = ::stat(target.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || !real.has_filename()))
    fail();
  if (exists && S_ISDIR(old.st_mode)) {
    errno = EISDIR;
    fail();
  }
  // A rename would replace a file that its owner has protected.
  if (exists && ::access(target.c_str(), W_OK) != 0 && errno != ETXTBSY)
    fail();

  // In a folder such as /tmp, only a file's owner may rename over it.
  if (struct stat folder{};
      exists && ::geteuid() != 0 && old.st_uid != ::geteuid() &&
      ::stat((real.parent_path() / ".").c_str(), &folder) == 0 &&
      (folder.st_mode & S_ISVTX) && folder.st_uid != ::geteuid()) {
    errno = EPERM;
    fail();
  }

  static std::atomic<unsigned> serial = 0;
  do {
    temporary = real.parent_path() /
                fmt::format(".espalier-{}-{}.tmp", ::getpid(), serial++);
    descriptor =
        ::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
               executable ? 0777 : 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0)
    fail();
  if (exists && !executable)
    ::fchmod(descriptor, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor >= 0)
    ::close(descriptor);
  if (!temporary.empty())
    ::unlink(temporary.c_str());
}

void AtomicFile::fail() const { failWithErrno(path, "write"); }

void AtomicFile::write(const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = ::write(descriptor, static_cast<const char *>(data) + done,
                            size - done);
    if (count >= 0)
      done += count;
    else if (errno != EINTR)
      fail();
  }
}

void AtomicFile::reserve(uint64_t bytes) {
  // Not every file system can say in advance.
  if (bytes > 0 && ::fallocate(descriptor, 0, 0, off_t(bytes)) != 0 &&
      (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    fail();
}

void AtomicFile::commit(const std::string &suffix) {
  if (!temporary.empty() && ::fsync(descriptor) != 0 && errno != EINVAL)
    fail();
  if (::close(std::exchange(descriptor, -1)) != 0 && errno != EINTR)
    fail();
  if (temporary.empty())
    return;
  if (::rename(temporary.c_str(), (target + suffix).c_str()) != 0)
    fail();
  temporary.clear();
  syncFolderOf(target);
}

void writeFileAtomically(const std::string &path, std::string_view contents,
                         bool executable) {
  AtomicFile file(path, executable);
  file.write(contents);
  file.commit();
}

void checkWritable(const std::string &path, uint64_t bytes) {
  // Opening a pipe and closing it again would end its reader.
  if (!isSpecial(path))
    AtomicFile(path).reserve(bytes);
  else if (::access(path.c_str(), W_OK) != 0)
    failWithErrno(path, "write");
}

} // namespace espalier
