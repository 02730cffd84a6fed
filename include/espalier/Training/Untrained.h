// Knows which parameters were never trained, loaded or set.

#ifndef ESPALIER_TRAINING_UNTRAINED_H
#define ESPALIER_TRAINING_UNTRAINED_H

#include "espalier/Runtime/Parameters.h"

#include <atomic>

namespace espalier {

/// It goes by checksums, since PyTorch's optimisers and C programs write to the
/// parameters' memory without saying which they changed.
class Untrained {
public:
  explicit Untrained(const Parameters &parameters)
      : parameters(parameters), sums(parameters.size()),
        otherSums(parameters.size()) {}

  /// A frozen constant is meant to stay as the model declares it.
  static bool counts(const ParameterDecl &parameter) {
    return !parameter.frozen || !parameter.noise.empty();
  }

  /// The parameters have just been given their initial values.
  void markAll();
  /// Those of another seed count too, if the caller writes them in.
  void alsoRecognise(const Untrained &other);
  /// The parameter has been copied from the other's.
  void copy(int p, const Untrained &other);
  /// The caller has given it values.
  void wasSet(int p) {
    sums[p] = otherSums[p] != 0 && sumOf(p) == otherSums[p] ? otherSums[p] : 0;
  }
  /// After training or loading: even a parameter that kept its initial value is
  /// then one that the others were fitted to.
  void clear();

  /// Those that still have their initial values. Threads may call it together.
  std::vector<std::string> names() const;

private:
  uint64_t sumOf(int p) const;

  const Parameters &parameters;
  /// By parameter: 0, or `sumOf` its initial value.
  mutable std::vector<std::atomic<uint64_t>> sums;
  std::vector<uint64_t> otherSums; ///< Likewise, from `alsoRecognise`.
  /// The version of the parameters that the sums were last compared with.
  mutable std::atomic<uint64_t> compared = 0;
};

} // namespace espalier

#endif
