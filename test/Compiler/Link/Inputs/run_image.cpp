// Prints the loss and gradient of chain.esp's object on the tree of
// chain.jsonl. It takes the C API's place, so only the runtime is needed.

#include "espalier/Model/Image.h"
#include "espalier/Runtime/Context.h"
#include "espalier/Runtime/ThreadPool.h"
#include "espalier/Support/Error.h"

#include <array>
#include <cstdio>

using namespace espalier;

static void printGradient(Module &module) {
  Dataset data = {.numExamples = 1,
                  .treeBegin = {0, 5},
                  .constructor = {1, 0, 1, 0, 0},
                  .height = {2, 0, 1, 0, 0},
                  .childBegin = {0, 1, 2, 2, 2, 3, 4, 4, 4, 4, 4},
                  .children = {1, 2, 3, 4}};
  Parameters parameters(module.schema(), std::span<const int64_t>());
  parameters.initialize(0);
  BoundProgram bound(module,
                     {.entries = {0}, .differentiate = 0, .parameters = {0, 1}},
                     parameters);
  ThreadPool pool(1);
  bound.refresh(pool);

  Context context(bound);
  int32_t example = 0;
  // A narrow model runs once alone, and then as seven examples that are alike.
  double seed = bound.program.alikeLanes ? 0.125 : 1;
  context.forward(data, {&example, 1});
  std::printf("%.9g\n", context.number(bound.program.results[0].values[0], 0,
                                       ValueType::Kind::Real));
  auto backward = [&](int32_t rows) {
    context.clearSeeds();
    for (int32_t row = 0; row < rows; ++row)
      context.addSeed(0, row, {&seed, 1});
    context.backward();
  };
  backward(1);
  if (bound.program.alikeLanes) {
    std::array<int32_t, 7> copies = {};
    context.forwardAlike(data, copies, /*likeLast=*/false, {});
    backward(copies.size());
  }
  for (int p = 0; p < parameters.size(); ++p)
    for (int64_t i = 0; i < parameters.values(p).size(); ++i)
      std::printf("%.9g\n", context.gradients().get(p, i));
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int chain_open(int abi, void *model);

extern "C" int espalier_open_image(const Image *image, int, void *) try {
  printGradient(*makeBuiltModule(openImage(*image).modules.front()));
  return 0;
} catch (const Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
// NOLINTEND(readability-identifier-naming)

int main() { return chain_open(0, nullptr); }
