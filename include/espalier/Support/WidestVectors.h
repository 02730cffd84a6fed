// Compiles a loop for each vector width, and picks one at run time.

#ifndef ESPALIER_SUPPORT_WIDESTVECTORS_H
#define ESPALIER_SUPPORT_WIDESTVECTORS_H

/// For a kernel and all that it calls, which so take their caller's width.
#define ESPALIER_INLINED [[gnu::always_inline]] inline

namespace espalier {

#ifdef __x86_64__
template <auto Kernel>
[[gnu::target("avx512f")]] auto withAvx512(const auto &...arguments) {
  return Kernel(arguments...);
}

template <auto Kernel>
[[gnu::target("avx2")]] auto withAvx2(const auto &...arguments) {
  return Kernel(arguments...);
}
#endif

/// By hand, since clang's `target_clones` takes no template and fails to emit
/// some of the inline functions that a clone calls.
template <auto Kernel>
auto withWidestVectors(const auto &...arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    return withAvx512<Kernel>(arguments...);
  if (__builtin_cpu_supports("avx2"))
    return withAvx2<Kernel>(arguments...);
#endif
  return Kernel(arguments...);
}

} // namespace espalier

#endif
