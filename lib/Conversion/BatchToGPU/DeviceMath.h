// The functions that the CPU takes from the C library. Kernels have no library,
// so that CUDA and OpenCL compute the same thing.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOGPU_DEVICEMATH_H
#define ESPALIER_LIB_CONVERSION_BATCHTOGPU_DEVICEMATH_H

#include "KernelCode.h"

namespace espalier::gpu {

/// Unlike `codegen::log` it takes denormals, which a GPU does not flush.
Expr logarithm(Expr x);
/// sin(x + quarters * pi / 2). Unlike `codegen::sine` it takes any x, and needs
/// a fused multiply-add.
Expr anySine(KernelCode &code, Expr x, int quarters);
Expr power(Expr base, Expr exponent);
/// As `fmod` in C.
Expr exactRemainder(codegen::Code &code, Expr a, Expr b);

} // namespace espalier::gpu

#endif
