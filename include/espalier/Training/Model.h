// A module with its vocabularies and weights, and the programs that each kind
// of work asks of it.

#ifndef ESPALIER_TRAINING_MODEL_H
#define ESPALIER_TRAINING_MODEL_H

#include "espalier/Data/Dataset.h"
#include "espalier/Data/Vocabulary.h"
#include "espalier/Model/Module.h"
#include "espalier/Runtime/Parameters.h"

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
};

/// The entries of one kind, in the schema's order.
std::vector<int> entriesOf(const Schema &schema, EntryDecl::Kind kind);

// These throw InvalidOption if the model has nothing of the kind.

int findParameter(const Schema &schema, std::string_view name);
/// The loss, with its gradient for each parameter that is not frozen.
ProgramRequest gradientRequest(const Schema &schema,
                               const std::vector<std::string> &freeze);
/// The loss, if there is one, then the metrics.
ProgramRequest evaluationRequest(const Schema &schema);
ProgramRequest predictionRequest(const Schema &schema);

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
