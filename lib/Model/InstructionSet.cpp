// Asks the processor, and the system, which instructions they support.

#include "espalier/Model/InstructionSet.h"

#include "espalier/Support/Error.h"

#include <algorithm>
#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace espalier {
namespace {

// The tables hold the features that a compiler picks by itself. Those that
// only an intrinsic reaches, such as AES, may be absent without harm.

#ifdef __x86_64__

constexpr const char *architectureHere = "x86_64";

struct Feature {
  const char *name;
  unsigned leaf, subleaf, word, bit; ///< Of CPUID.
  unsigned state = 0; ///< The registers that the system must save, in XCR0.
};

constexpr unsigned eax = 0, ebx = 1, ecx = 2, edx = 3, extended = 0x80000001;
constexpr unsigned ymm = 0x6, zmm = 0xe6, apx = 1U << 19;

constexpr Feature knownFeatures[] = {
    {"sse3", 1, 0, ecx, 0},
    {"ssse3", 1, 0, ecx, 9},
    {"sse4.1", 1, 0, ecx, 19},
    {"sse4.2", 1, 0, ecx, 20},
    {"sse4a", extended, 0, ecx, 6},
    {"popcnt", 1, 0, ecx, 23},
    {"movbe", 1, 0, ecx, 22},
    {"lzcnt", extended, 0, ecx, 5},
    {"bmi", 7, 0, ebx, 3},
    {"bmi2", 7, 0, ebx, 8},
    {"tbm", extended, 0, ecx, 21},
    {"gfni", 7, 0, ecx, 8},
    {"avx", 1, 0, ecx, 28, ymm},
    {"avx2", 7, 0, ebx, 5, ymm},
    {"f16c", 1, 0, ecx, 29, ymm},
    {"fma", 1, 0, ecx, 12, ymm},
    {"fma4", extended, 0, ecx, 16, ymm},
    {"xop", extended, 0, ecx, 11, ymm},
    {"avxvnni", 7, 1, eax, 4, ymm},
    {"avxifma", 7, 1, eax, 23, ymm},
    {"avx512f", 7, 0, ebx, 16, zmm},
    {"avx512bw", 7, 0, ebx, 30, zmm},
    {"avx512cd", 7, 0, ebx, 28, zmm},
    {"avx512dq", 7, 0, ebx, 17, zmm},
    {"avx512vl", 7, 0, ebx, 31, zmm},
    {"avx512ifma", 7, 0, ebx, 21, zmm},
    {"avx512vbmi", 7, 0, ecx, 1, zmm},
    {"avx512vbmi2", 7, 0, ecx, 6, zmm},
    {"avx512vnni", 7, 0, ecx, 11, zmm},
    {"avx512bitalg", 7, 0, ecx, 12, zmm},
    {"avx512vpopcntdq", 7, 0, ecx, 14, zmm},
    {"avx512fp16", 7, 0, edx, 23, zmm},
    {"avx10.1", 7, 1, edx, 19, zmm},
    {"egpr", 7, 1, edx, 21, apx},
};

bool cpuidBit(unsigned leaf, unsigned subleaf, unsigned word, unsigned bit) {
  unsigned words[4] = {};
  __get_cpuid_count(leaf, subleaf, &words[eax], &words[ebx], &words[ecx],
                    &words[edx]);
  return (words[word] >> bit) & 1;
}

bool isPresent(const Feature &feature) {
  constexpr unsigned hasXgetbv = 27;
  unsigned saved = 0;
  if (feature.state && cpuidBit(1, 0, ecx, hasXgetbv))
    asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return (saved & feature.state) == feature.state &&
         cpuidBit(feature.leaf, feature.subleaf, feature.word, feature.bit);
}

#else

constexpr const char *architectureHere = "aarch64";

struct Feature {
  const char *name;
  unsigned word, bit; ///< Of the auxiliary vector.
};

constexpr Feature knownFeatures[] = {
    {"fullfp16", AT_HWCAP, 10},  {"rdm", AT_HWCAP, 12},
    {"complxnum", AT_HWCAP, 14}, {"sha3", AT_HWCAP, 17},
    {"dotprod", AT_HWCAP, 20},   {"sve", AT_HWCAP, 22},
    {"sve2", AT_HWCAP2, 1},      {"fptoint", AT_HWCAP2, 8},
    {"i8mm", AT_HWCAP2, 13},     {"cssc", AT_HWCAP2, 34},
    {"mops", AT_HWCAP2, 43},
};

bool isPresent(const Feature &feature) {
  return (getauxval(feature.word) >> feature.bit) & 1;
}

#endif

} // namespace

bool InstructionSet::isNative() const {
  return architecture == architectureHere;
}

void InstructionSet::requireRunnable() const {
  auto refuse = [&](const std::string &why) {
    throw Error("error: code for --cpu " + cpu +
                " cannot run on this machine, which " + why +
                "; compile the model with a --cpu that suits it");
  };
  if (!isNative())
    refuse("is not " + architecture);
  std::string missing;
  for (const Feature &feature : knownFeatures)
    if (std::ranges::count(features, feature.name) && !isPresent(feature))
      missing += (missing.empty() ? "" : ", ") + std::string(feature.name);
  if (!missing.empty())
    refuse("lacks " + missing);
}

} // namespace espalier
