// Sizes a model's tables, and names an example's place.

#include "espalier/Training/Model.h"

#include "espalier/Support/Text.h"

namespace espalier {
namespace {

std::vector<int64_t> sizesOf(const Vocabularies &vocabularies) {
  std::vector<int64_t> sizes;
  for (const Vocabulary &vocabulary : vocabularies)
    sizes.push_back(vocabulary.size());
  return sizes;
}

} // namespace

Model::Model(Module &module, Vocabularies settled)
    : module(module), schema(module.schema()), vocabularies(std::move(settled)),
      parameters(schema, sizesOf(vocabularies)), untrained(parameters) {}

std::string placeOf(const Dataset &data, int32_t example) {
  const Dataset::Origin &origin = data.origins[example];
  return printable(data.files[origin.file]) + ":" + std::to_string(origin.line);
}

} // namespace espalier
