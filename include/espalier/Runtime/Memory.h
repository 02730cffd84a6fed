// Aligned memory straight from the system, committed as it is touched.

#ifndef ESPALIER_RUNTIME_MEMORY_H
#define ESPALIER_RUNTIME_MEMORY_H

#include "espalier/Model/Schema.h"

#include <cstddef>
#include <memory>
#include <string_view>

namespace espalier {

/// The product, or the largest int64_t if that overflows: a size that `Memory`
/// refuses.
int64_t saturatingProduct(int64_t a, int64_t b);

/// A block that reads as zeros at first and begins on a cache line.
class Memory {
public:
  enum class Use : uint8_t {
    Whole,  ///< All of it will be touched, so huge pages cost little.
    Sparse, ///< Only what is touched should become resident.
  };

  Memory() = default;
  /// Throws an `Error` that names `purpose` if there is not enough memory.
  Memory(int64_t bytes, Use use, std::string_view purpose);

  std::byte *data() const { return start; }
  /// Of a `Sparse` block: gives a part huge pages, if it is so large that they
  /// waste little where only long runs of it are touched.
  void expectRunsIn(int64_t offset, int64_t bytes);

private:
  struct Unmap {
    size_t mapped, claimed;
    void operator()(void *base) const;
  };
  std::unique_ptr<void, Unmap> mapping;
  std::byte *start = nullptr;
};

inline double loadReal(const void *reals, Precision precision, int64_t i) {
  return precision == Precision::F32 ? static_cast<const float *>(reals)[i]
                                     : static_cast<const double *>(reals)[i];
}

inline void storeReal(void *reals, Precision precision, int64_t i,
                      double value) {
  if (precision == Precision::F32)
    static_cast<float *>(reals)[i] = static_cast<float>(value);
  else
    static_cast<double *>(reals)[i] = value;
}

/// A row-major array of reals of either precision, zeros at first.
class Reals {
public:
  Reals() = default;
  Reals(int64_t size, Precision precision, std::string_view purpose,
        Memory::Use use = Memory::Use::Whole)
      : memory(saturatingProduct(size, int64_t(bytesOf(precision))), use,
               purpose),
        count(size), width(precision) {}

  int64_t size() const { return count; }
  size_t bytes() const { return count * bytesOf(width); }
  Precision precision() const { return width; }
  /// The address of element `i`.
  std::byte *at(int64_t i = 0) const {
    return memory.data() + i * bytesOf(width);
  }
  double get(int64_t i) const { return loadReal(at(), width, i); }
  void set(int64_t i, double value) { storeReal(at(), width, i, value); }
  /// Copies `size()` reals, converting them if need be.
  void assign(const void *reals, Precision precision);

private:
  Memory memory;
  int64_t count = 0;
  Precision width = Precision::F32;
};

} // namespace espalier

#endif
