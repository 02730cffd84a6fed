// The cache on disk of schemas and compiled programs.

#ifndef ESPALIER_LIB_COMPILER_CACHE_H
#define ESPALIER_LIB_COMPILER_CACHE_H

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace espalier {

/// A folder with a file for each entry. A file appears whole or not at all, and
/// carries a checksum, so processes share the folder without a lock. Whatever
/// goes wrong is a miss; nothing here throws or prints.
class Cache {
public:
  /// Where the environment says. Its entries are those of this very build of
  /// the compiler, for `subject`.
  explicit Cache(const std::string &subject);

  std::optional<std::string> find(const std::string &key) const;
  void store(const std::string &key, const std::string &value) const;

private:
  std::string nameOf(const std::string &key) const;
  /// Removes the entries that were used longest ago, if there are too many.
  void trim() const;

  std::filesystem::path folder; ///< Empty if there is no cache.
  uint64_t mostBytes = 0;
  std::string scope;
};

} // namespace espalier

#endif
