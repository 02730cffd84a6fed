// An open file that closes itself.

#ifndef ESPALIER_LIB_DATA_INPUTFILE_H
#define ESPALIER_LIB_DATA_INPUTFILE_H

#include <cstdint>
#include <optional>
#include <string>

namespace espalier::data {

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

} // namespace espalier::data

#endif
