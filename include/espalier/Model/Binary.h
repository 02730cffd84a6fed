// What `build` asks the compiler for, and gets. It stands below the compiler so
// that the commands can use it.

#ifndef ESPALIER_MODEL_BINARY_H
#define ESPALIER_MODEL_BINARY_H

#include <cstdint>
#include <string>
#include <string_view>

namespace espalier {

struct BinaryOptions {
  enum class Kind : uint8_t { Executable, Library, Object };
  Kind kind = Kind::Executable;
  std::string fileName; ///< With no folder.
  std::string name;     ///< The NAME of `NAME_open`: a C identifier.
  std::string weights;  ///< A safetensors file, or no bytes.
};

struct Binary {
  /// How every header begins, which tells it from a file of the user's.
  static constexpr std::string_view headerMark = "/* Written by espalier build";

  std::string bytes;
  std::string header; ///< Of a library or an object.
};

} // namespace espalier

#endif
