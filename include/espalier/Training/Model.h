// A module with its vocabularies and weights.

#ifndef ESPALIER_TRAINING_MODEL_H
#define ESPALIER_TRAINING_MODEL_H

#include "espalier/Data/Dataset.h"
#include "espalier/Data/Vocabulary.h"
#include "espalier/Model/Requests.h"
#include "espalier/Runtime/Parameters.h"
#include "espalier/Training/Untrained.h"

namespace espalier {

struct Model {
  /// The parameters are zeros, with as many table rows as the vocabularies
  /// have texts.
  Model(Module &module, Vocabularies vocabularies);
  Model(const Model &) = delete;
  Model &operator=(const Model &) = delete;

  Module &module;
  const Schema &schema;
  Vocabularies vocabularies;
  Parameters parameters;
  Untrained untrained;
};

/// "file:line", where the example was read.
std::string placeOf(const Dataset &data, int32_t example);

/// Calls `visit` with the examples in order, `size` at a time.
template <typename Visit>
void forEachBatch(const Dataset &data, int64_t size, Visit visit) {
  std::vector<int32_t> batch;
  for (int32_t next = 0; next < data.numExamples;) {
    batch.clear();
    while (next < data.numExamples && std::ssize(batch) < size)
      batch.push_back(next++);
    visit(std::span<const int32_t>(batch));
  }
}

} // namespace espalier

#endif
