// The options of training, and how their texts are read. Flags, `defaults` and
// a parameter's `with` all spell them the same way.

#ifndef ESPALIER_TRAINING_OPTIONS_H
#define ESPALIER_TRAINING_OPTIONS_H

#include "espalier/Model/Schema.h"
#include "espalier/Support/Error.h"
#include "espalier/Support/Text.h"

#include <string_view>

namespace espalier {

int64_t parseInteger(std::string_view text, int64_t least,
                     int64_t most = INT32_MAX);
/// Finite, and not negative.
double parseAmount(std::string_view text);
/// The text's place among `choices`.
int parseChoice(std::string_view text, const std::vector<std::string> &choices);

enum class OptimizerKind : uint8_t { Sgd, Adagrad, Adam, AdamW };

/// What is left unset takes PyTorch's default for the kind.
struct OptimizerOptions {
  static constexpr const char *names[] = {"sgd", "adagrad", "adam", "adamw"};

  OptimizerKind kind = OptimizerKind::Adam;
  std::optional<double> lr, decay;
  double momentum = 0;

  /// Sets `optimizer`, `lr`, `momentum` or `decay`.
  void set(std::string_view name, std::string_view text);
  /// These options under the parameter's own `with`.
  OptimizerOptions overriddenBy(const ParameterDecl &parameter) const;

  double learningRate() const;
  double weightDecay() const;
};

/// Scales every parameter's learning rate as the run goes on.
struct Schedule {
  enum class Kind : uint8_t { Constant, Step, Cosine, Linear };
  static constexpr const char *names[] = {"constant", "step", "cosine",
                                          "linear"};

  Kind kind = Kind::Constant;
  int64_t warmup = 0;   ///< Updates.
  int64_t stepSize = 1; ///< Epochs between the drops of Kind::Step.
  double gamma = 0.1;   ///< What each drop multiplies by.

  /// Whether every update's factor depends on how many there will be.
  bool spansRun() const { return kind == Kind::Cosine || kind == Kind::Linear; }
  /// For the update that follows `step` earlier ones and `epoch` whole epochs.
  double factor(int64_t step, int64_t epoch, int64_t totalSteps) const;
};

/// How the examples' losses make the loss of a batch.
enum class Reduction : uint8_t { Mean, Sum };

inline double weightOfExample(Reduction reduction, int64_t numExamples) {
  return reduction == Reduction::Mean ? 1 / double(numExamples) : 1;
}

struct TrainingOptions {
  OptimizerOptions optimizer;
  Schedule schedule;
  std::optional<double> clip;
  std::vector<std::string> freeze;

  /// Whichever is reached first ends the run; with neither, 10 epochs.
  std::optional<int64_t> epochs, steps;
  int64_t batch = 32;
  uint64_t seed = 0;
  /// The epochs that earlier runs gave the same weights. The order and the
  /// dropout masks go on from there; the schedule does not.
  int64_t firstEpoch = 0;
  bool shuffle = true;
  Reduction reduction = Reduction::Mean;
  bool stopOnNonFinite = false;

  /// `loss` or a metric, perhaps after `min:` or `max:`; empty to keep the last
  /// weights.
  std::string keepBest;
  /// Stop after this many epochs that do not improve `keepBest`, or the loss.
  std::optional<int64_t> patience;

  int64_t stepLimit() const { return steps.value_or(INT64_MAX); }
  int64_t epochLimit() const { return epochs.value_or(steps ? INT64_MAX : 10); }
};

} // namespace espalier

#endif
