// The loops over weights that run at every step, and how threads share them.

#ifndef ESPALIER_TRAINING_KERNELS_H
#define ESPALIER_TRAINING_KERNELS_H

#include "espalier/Model/DeviceABI.h"
#include "espalier/Runtime/Parameters.h"

#include <algorithm>
#include <span>

namespace espalier::kernels {

/// Adds `others` to `total` in order and zeroes them. Returns the squared norm
/// of the sum, which is finite only if every element is.
double sumGradients(Precision precision, void *total,
                    std::span<void *const> others, int64_t size);

/// One step's constants for one parameter.
struct Rule {
  using Kind = abi::Trained::Kind;
  Kind kind = Kind::Sgd;
  double gradientScale = 1; ///< From clipping.
  double rate = 0;          ///< For Adam, over its first bias correction.
  double decay = 0;         ///< Times the weight, added to the gradient.
  double shrink = 1;        ///< AdamW's factor on the weight.
  double momentum = 0;
  double varianceScale = 1; ///< One over the root of Adam's second correction.
};

struct Slice {
  void *weights, *gradient;
  void *first, *second; ///< The optimiser's state, as far as it has any.
  int64_t size;
};

/// Applies the gradient and zeroes it. Returns the change's squared norm.
double update(Precision precision, const Rule &rule, const Slice &slice);

/// The elements of a dense gradient, or the slots of a table's.
struct Share {
  int64_t begin, end;
};

/// The sum and the update share a gradient alike, so that the second pass
/// finds it in the cache where the first left it.
inline Share shareOf(const Parameters &parameters, const Gradients &gradients,
                     int p, int thread, int numThreads) {
  bool table = parameters.isTable(p);
  int64_t count = table ? gradients[p].numSlots : parameters.values(p).size();
  int64_t grain = table ? 1 : 512;
  int64_t grains = (count + grain - 1) / grain;
  return {grains * thread / numThreads * grain,
          std::min(count, grains * (thread + 1) / numThreads * grain)};
}

/// As many threads as the gradient has work for.
inline int threadsFor(const Parameters &parameters, const Gradients &gradients,
                      std::span<const int> trained, int available) {
  constexpr int64_t elementsPerThread = 8192;
  int64_t elements = 0;
  for (int p : trained)
    elements += parameters.isTable(p)
                    ? gradients[p].numSlots * parameters.rowSize(p)
                    : parameters.values(p).size();
  return int(std::clamp<int64_t>(elements / elementsPerThread, 1, available));
}

} // namespace espalier::kernels

#endif
