// One step of training, on the CPU or on a device: differentiate, check, clip
// and update.

#ifndef ESPALIER_TRAINING_STEPPER_H
#define ESPALIER_TRAINING_STEPPER_H

#include "espalier/Runtime/Context.h"
#include "espalier/Training/Model.h"
#include "espalier/Training/Optimizer.h"

namespace espalier {

class Stepper {
public:
  struct Batch {
    const Dataset &data;
    std::span<const int32_t> examples;
    double weight = 1; ///< Of each example's loss, in the gradient.
    RunMode mode;
  };

  struct Outcome {
    double lossSum = 0;
    /// By parameter: the gradient's squared norm. It lasts until the next call.
    std::span<const double> squares;
    double gradientNorm = 0;
    /// Not unless the loss and the gradient are finite.
    bool applied = false;
    double gradientScale = 1; ///< From clipping.
    double updateNorm = 0;
  };

  virtual ~Stepper() = default;

  /// `next` is empty, or the examples of the same data that the next call will
  /// bring, to be prepared in the meantime.
  virtual Outcome step(const Batch &batch, Optimizer::Step update,
                       std::span<const int32_t> next = {}) = 0;
  /// The same, but it changes nothing.
  virtual Outcome measure(const Batch &batch) = 0;

  /// After a step, the model's parameters may be neither read nor changed
  /// until this is called.
  virtual void fetchWeights() = 0;
  /// The optimiser's, as of the last step.
  virtual std::span<const Optimizer::State> state() = 0;
  /// Likewise, to be changed before the next step.
  virtual std::span<Optimizer::State> editState() = 0;
};

/// `request` differentiates the loss, its first entry.
std::unique_ptr<Stepper> makeStepper(Model &model,
                                     const ProgramRequest &request,
                                     const TrainingOptions &options,
                                     ThreadPool &pool);

} // namespace espalier

#endif
