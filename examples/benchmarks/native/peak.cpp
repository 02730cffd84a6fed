// Prints the peak rate of one core in GFLOP/s: f32 multiply-adds on the widest
// vectors, with nothing to load and enough chains to hide their latency.

#include <algorithm>
#include <chrono>
#include <cstdio>

#if defined(__AVX512F__)
constexpr int lanes = 16, chains = 24;
#elif defined(__AVX__)
constexpr int lanes = 8, chains = 12;
#else
constexpr int lanes = 4, chains = 24;
#endif
constexpr int steps = 2'000'000, tries = 50;
using Vector = float __attribute__((vector_size(4 * lanes)));

// Volatile, so that the compiler can neither fold the loop nor drop it.
static volatile float input = 0.5f, output;

[[clang::min_vector_width(32 * lanes)]] static void multiplyAdd() {
  Vector sums[chains], a = input - Vector{}, b = input - Vector{};
  for (Vector &sum : sums)
    sum = input - Vector{};
  for (int step = 0; step < steps; ++step)
#pragma unroll
    for (Vector &sum : sums)
      sum = __builtin_elementwise_fma(sum, a, b);
  for (Vector &sum : sums)
    for (int lane = 0; lane < lanes; ++lane)
      output = sum[lane];
}

int main() {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (int i = 0; i < tries; ++i) {
    auto start = Clock::now();
    multiplyAdd();
    std::chrono::duration<double> seconds = Clock::now() - start;
    best = std::max(best, 2e-9 * lanes * chains * steps / seconds.count());
  }
  std::printf("%.1f\n", best);
}
