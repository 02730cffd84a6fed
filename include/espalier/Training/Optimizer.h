// SGD, AdaGrad, Adam and AdamW, by PyTorch's formulas.

#ifndef ESPALIER_TRAINING_OPTIMIZER_H
#define ESPALIER_TRAINING_OPTIMIZER_H

#include "espalier/Runtime/Parameters.h"
#include "espalier/Runtime/ThreadPool.h"
#include "espalier/Training/Options.h"

namespace espalier {
namespace kernels {
struct Rule;
} // namespace kernels

class Optimizer {
public:
  /// An array that is carried from step to step, shaped like its parameter.
  struct State {
    int parameter;
    std::string name; ///< PyTorch's, such as "exp_avg".
    Reals values;
  };

  struct Step {
    int64_t number = 1;       ///< In the whole run, from 1.
    double rateFactor = 1;    ///< From the schedule.
    double gradientScale = 1; ///< From clipping.
  };

  Optimizer(Parameters &parameters, std::vector<int> trained,
            const OptimizerOptions &options, ThreadPool &pool);

  /// Updates the dense parameters and the tables' rows that `gradient` has,
  /// and leaves it zero. Returns the norm of the change.
  double apply(Gradients &gradient, const Step &step);

  /// For the trained parameter with this place among them.
  kernels::Rule ruleOf(size_t target, const Step &step) const;

  /// In the order of the trained parameters.
  std::span<State> state() { return arrays; }
  std::span<const State> state() const { return arrays; }

private:
  /// One trained parameter.
  struct Target {
    OptimizerOptions options;
    std::byte *weights = nullptr, *first = nullptr, *second = nullptr;
  };

  std::byte *addState(int p, std::string name);
  double updateShare(size_t target, Gradients &gradient, const Step &step,
                     int thread, int numThreads) const;

  Parameters &parameters;
  std::vector<int> trained;
  ThreadPool &pool;
  std::vector<Target> targets; ///< By `trained`.
  std::vector<State> arrays;
  std::vector<double> squares; ///< By thread.
};

} // namespace espalier

#endif
