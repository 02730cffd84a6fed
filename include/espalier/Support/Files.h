// Reads whole files, and writes them so that a failure loses nothing.

#ifndef ESPALIER_SUPPORT_FILES_H
#define ESPALIER_SUPPORT_FILES_H

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace espalier {

/// A file open for reading; standard input for `-`. Throws Error.
class InputFile {
public:
  explicit InputFile(std::string path);
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  int descriptor() const { return number; }
  /// Known for a regular file only.
  std::optional<uint64_t> size() const;
  std::string readAll() const;
  void readAt(uint64_t offset, uint64_t size, void *out) const;

private:
  [[noreturn]] void fail() const;

  std::string path;
  int number;
};

/// The bytes of a file as they are, or of standard input for `-`.
std::string readFile(const std::string &path);

/// The file that a chain of symbolic links ends at, which need not exist.
std::string followLinks(const std::string &path);

/// Whether what is written there flows on and replaces nothing: a device, a
/// pipe, or whatever this process's standard output or error goes to.
bool isStream(const std::string &path);

/// Writes under a temporary name; `commit` syncs and renames. Until then, and
/// after any failure, an earlier file stays whole. A symbolic link is followed,
/// and a target that is no regular file (`/dev/null`, a pipe) is written in
/// place.
class AtomicFile {
public:
  /// A new file gets the permissions of data, or of a program, less the umask.
  explicit AtomicFile(std::string path, bool executable = false);
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  /// Unbuffered.
  void write(const void *data, size_t size);
  void write(std::string_view text) { write(text.data(), text.size()); }
  /// Takes the room for so many bytes now, or fails as writing them would.
  void reserve(uint64_t bytes);
  /// With a suffix, the file gets that longer name, and replaces nothing else.
  void commit(const std::string &suffix = "");

  const std::string &name() const { return path; }

private:
  [[noreturn]] void fail() const;

  std::string path, target, temporary;
  int descriptor = -1;
};

void writeFileAtomically(const std::string &path, std::string_view contents,
                         bool executable = false);

/// Throws the error that writing so many bytes to `path` would. Changes
/// nothing.
void checkWritable(const std::string &path, uint64_t bytes = 0);

} // namespace espalier

#endif
