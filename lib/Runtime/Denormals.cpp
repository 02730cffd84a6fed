// The floating-point control register of each target.

#include "espalier/Runtime/Denormals.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace espalier {
namespace {

#ifdef __x86_64__
constexpr uint64_t flushBits = 0x8040; // Of results, and of operands.
uint64_t readMode() { return _mm_getcsr(); }
void writeMode(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t flushBits = uint64_t(1) << 24;
uint64_t readMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void writeMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
constexpr uint64_t flushBits = 0;
uint64_t readMode() { return 0; }
void writeMode(uint64_t) {}
#endif

} // namespace

FlushDenormals::FlushDenormals() : saved(readMode()) {
  writeMode(saved | flushBits);
}

FlushDenormals::~FlushDenormals() { writeMode(saved); }

} // namespace espalier
