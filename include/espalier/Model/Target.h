// Where a model runs.

#ifndef ESPALIER_MODEL_TARGET_H
#define ESPALIER_MODEL_TARGET_H

#include <cstdint>

namespace espalier {

enum class Target : uint8_t { CPU, CUDA, OpenCL };

/// As `--target` takes it.
inline const char *nameOf(Target target) {
  return target == Target::CPU    ? "cpu"
         : target == Target::CUDA ? "cuda"
                                  : "opencl";
}

} // namespace espalier

#endif
