// The layout of a weights file.

#ifndef ESPALIER_TRAINING_WEIGHTS_H
#define ESPALIER_TRAINING_WEIGHTS_H

#include "espalier/Data/Safetensors.h"
#include "espalier/Training/Model.h"

namespace espalier {

/// The newest format that this version reads, and the one that it writes.
inline constexpr int weightsFormat = 1;

/// Loading goes in three stages, since constants decide the schema, and
/// vocabularies the shapes. Everything throws an `Error` that names the file.
class WeightsFile {
public:
  explicit WeightsFile(SafetensorsReader reader);

  Options constants() const;
  /// Settles each open or sized vocabulary. One that is settled already must
  /// agree with the file, or else be missing from it.
  void loadVocabularies(Vocabularies &vocabularies) const;
  /// Any tensor that is neither a parameter nor `state.*` is an error.
  void loadParameters(Parameters &parameters) const;

  /// Null if there is none.
  const Shape *shapeOf(const std::string &tensor) const;
  void loadTensor(const std::string &tensor, const Shape &shape,
                  Precision precision, void *out) const;

  [[noreturn]] void fail(const std::string &cause) const;

private:
  SafetensorsReader reader;
};

/// Writes `parameters`, with the model's vocabularies and constants, and the
/// `state.*` tensors. An earlier file is replaced only by a whole new one.
void saveWeights(const std::string &path, const Model &model,
                 const Parameters &parameters,
                 std::vector<TensorView> state = {});

/// The bytes of a weights file that has these vocabularies and nothing else.
std::string encodeVocabularies(const Vocabularies &vocabularies);

/// As the language writes it: "real" or "real[5, 150]".
std::string typeName(const Shape &shape);

} // namespace espalier

#endif
