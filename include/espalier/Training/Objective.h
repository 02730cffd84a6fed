// A batch's loss and gradient, computed on all threads and summed over them.

#ifndef ESPALIER_TRAINING_OBJECTIVE_H
#define ESPALIER_TRAINING_OBJECTIVE_H

#include "espalier/Runtime/Executor.h"
#include "espalier/Training/Model.h"

namespace espalier {

/// Adds up the gradients that an executor's threads hold, in a fixed order.
class GradientSum {
public:
  explicit GradientSum(Executor &executor);

  /// Moves the gradients of the first `numSets` threads into thread 0's, and
  /// returns each parameter's squared norm: not finite if any element is not.
  std::span<const double> gather(int numSets);

private:
  struct alignas(64) Tally {
    std::vector<double> squares; ///< By parameter.
    std::vector<void *> others;
  };

  void mergeRows(int p);
  double sumDense(int p, int64_t begin, int64_t end, Tally &tally);
  double sumSlots(int p, int64_t begin, int64_t end, Tally &tally);

  Executor &executor;
  const Parameters &parameters;
  Gradients &total;
  std::vector<Gradients *> others;
  /// By parameter: the table slots that thread 0 had filled itself.
  std::vector<int64_t> ownSlots;
  std::vector<Tally> tallies;
  std::vector<double> squares;
};

class Objective {
public:
  /// `request` differentiates the loss, its first entry.
  Objective(Model &model, const ProgramRequest &request, ThreadPool &pool);

  /// Adds `weight` times the gradient of each example's loss, and calls `visit`
  /// after each chunk's backward pass. Returns the losses, by place.
  std::span<const double> accumulate(
      const Dataset &data, std::span<const int32_t> batch, double weight,
      const RunMode &mode = {},
      FunctionRef<const Chunk &> visit = [](const Chunk &) {});

  /// Completes `gradient()`, and returns each parameter's squared norm.
  std::span<const double> finish();
  /// It must be applied or cleared before the next batch.
  Gradients &gradient() { return executor.context(0).gradients(); }

  const Program &program() const { return executor.bound().program; }

private:
  Executor executor;
  GradientSum sum;
  int numSets = 0;
  std::vector<double> losses;
};

} // namespace espalier

#endif
