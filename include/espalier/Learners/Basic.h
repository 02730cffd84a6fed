// The learners that need no model. A neural network can be wired from them.

#ifndef ESPALIER_LEARNERS_BASIC_H
#define ESPALIER_LEARNERS_BASIC_H

#include "espalier/Learners/Differentiable.h"
#include "espalier/Model/Schema.h"

#include <string_view>

namespace espalier::learn {

struct Weights {
  Shape shape;
  std::vector<double> values;
};

/// `kind` is identity, copy, add, zero or discard.
std::unique_ptr<Learner> makeWiring(std::string_view kind, int64_t width,
                                    const Rule &rule);
std::unique_ptr<Learner> makeSwap(int64_t first, int64_t second,
                                  const Rule &rule);
std::unique_ptr<Learner> makeActivation(std::string_view function,
                                        int64_t width, const Rule &rule);
std::unique_ptr<Learner> makeScale(Weights weights, const Rule &rule);
std::unique_ptr<Learner> makeBias(Weights weights, const Rule &rule);

/// The weights of a scale or a bias; null for any other learner.
const Weights *weightsOf(const Learner &learner);

} // namespace espalier::learn

#endif
