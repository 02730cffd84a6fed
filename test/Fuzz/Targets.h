// What libFuzzer drives, and what the tests replay its findings through. Each
// target accepts or refuses its input; anything else is a fault.

#ifndef ESPALIER_TEST_FUZZ_TARGETS_H
#define ESPALIER_TEST_FUZZ_TARGETS_H

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace espalier::fuzz {

// Each returns whether it accepted the input.

/// A model's source.
bool model(std::string_view input);
/// A character each for the schema, the format and the options, a newline, and
/// then the data.
bool text(std::string_view input);
/// A character for the kind of files, a newline, and then their contents with
/// form feeds between them.
bool files(std::string_view input);
/// A safetensors file.
bool weights(std::string_view input);

inline void require(bool holds, const char *what) {
  if (holds)
    return;
  std::fprintf(stderr, "expected: %s\n", what);
  std::abort();
}

} // namespace espalier::fuzz

#endif
