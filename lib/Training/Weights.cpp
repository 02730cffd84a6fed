// Checks a safetensors file against a model, loads it and saves it.

#include "espalier/Training/Weights.h"

#include "espalier/Support/Error.h"
#include "espalier/Support/Text.h"

#include <algorithm>

namespace espalier {
namespace {

constexpr const char *formatKey = "espalier.format";
constexpr const char *vocabularyPrefix = "vocab.";
constexpr std::string_view constantPrefix = "const.";
/// The tensor in which the `state_dict` of a PyTorch module has its
/// vocabularies: the bytes of a weights file that has only metadata.
constexpr const char *extraStateName = "_extra_state";

} // namespace

std::string typeName(const Shape &shape) {
  std::string name = "real";
  for (size_t d = 0; d < shape.size(); ++d)
    name += (d == 0 ? "[" : ", ") + std::to_string(shape[d]);
  return shape.empty() ? name : name + "]";
}

WeightsFile::WeightsFile(SafetensorsReader opened) : reader(std::move(opened)) {
  auto format = reader.metadata().find(formatKey);
  std::string known = std::to_string(weightsFormat);
  if (format != reader.metadata().end() && format->second != known)
    fail("the file has format " + inQuotes(format->second) +
         ", but this version of Espalier reads format " + known +
         "; use the version that wrote it");
}

void WeightsFile::fail(const std::string &cause) const {
  throw Error(printable(reader.name()) + ": error: " + cause);
}

Options WeightsFile::constants() const {
  Options constants;
  for (const auto &[key, value] : reader.metadata())
    if (key.starts_with(constantPrefix))
      constants[key.substr(constantPrefix.size())] = value;
  return constants;
}

void WeightsFile::loadVocabularies(Vocabularies &vocabularies) const {
  if (const SafetensorsReader::Tensor *extra = reader.find(extraStateName)) {
    std::vector<std::byte> bytes(extra->bytes);
    reader.readBytes(*extra, bytes.data());
    SafetensorsReader inner(bytes, reader.name());
    if (inner.tensors().empty())
      WeightsFile(std::move(inner)).loadVocabularies(vocabularies);
  }
  for (Vocabulary &vocabulary : vocabularies) {
    if (vocabulary.closed())
      continue;
    const std::string &name = vocabulary.decl().name;
    auto json = reader.metadata().find(vocabularyPrefix + name);
    if (json == reader.metadata().end()) {
      if (!vocabulary.settled())
        fail(
            "the metadata has no key 'vocab." + name +
            "' for the vocabulary's texts; add it, or give them with --vocab " +
            name + "=FILE");
      continue;
    }
    Vocabulary stored(vocabulary.decl());
    stored.settleFromJson(json->second, reader.name());
    if (vocabulary.settled() && vocabulary.texts() != stored.texts())
      fail("the weights were made for other texts of " + name +
           " than --vocab gives; leave --vocab out");
    vocabulary = std::move(stored);
  }
}

const Shape *WeightsFile::shapeOf(const std::string &tensor) const {
  const SafetensorsReader::Tensor *found = reader.find(tensor);
  return found ? &found->shape : nullptr;
}

void WeightsFile::loadTensor(const std::string &tensor, const Shape &shape,
                             Precision precision, void *out) const {
  const SafetensorsReader::Tensor *found = reader.find(tensor);
  if (!found)
    fail("there is no tensor '" + tensor + "'; the model needs it, as " +
         typeName(shape));
  if (found->shape != shape)
    fail("tensor '" + tensor + "' is " + typeName(found->shape) +
         ", but the model needs " + typeName(shape));
  reader.readReals(*found, precision, out);
}

void WeightsFile::loadParameters(Parameters &parameters) const {
  const Schema &schema = parameters.schema();
  for (int p = 0; p < parameters.size(); ++p)
    loadTensor(schema.parameters[p].name, parameters.shape(p), schema.precision,
               parameters.edit(p).at());
  for (const SafetensorsReader::Tensor &tensor : reader.tensors())
    if (!tensor.name.starts_with("state.") && tensor.name != extraStateName &&
        !std::ranges::count(schema.parameters, tensor.name,
                            &ParameterDecl::name))
      fail("tensor " + inQuotes(tensor.name) +
           " is not a parameter of the model; are these another model's "
           "weights?");
}

std::string encodeVocabularies(const Vocabularies &vocabularies) {
  Metadata metadata = {{formatKey, std::to_string(weightsFormat)}};
  for (const Vocabulary &vocabulary : vocabularies)
    metadata[vocabularyPrefix + vocabulary.decl().name] = vocabulary.toJson();
  return encodeSafetensors({}, metadata);
}

void saveWeights(const std::string &path, const Model &model,
                 const Parameters &parameters, std::vector<TensorView> state) {
  const Schema &schema = model.schema;
  Metadata metadata = {{formatKey, std::to_string(weightsFormat)}};
  for (const auto &[name, value] : schema.constants)
    metadata[std::string(constantPrefix) + name] = value;
  for (const Vocabulary &vocabulary : model.vocabularies)
    if (!vocabulary.closed())
      metadata[vocabularyPrefix + vocabulary.decl().name] = vocabulary.toJson();

  std::vector<TensorView> tensors = std::move(state);
  for (int p = 0; p < parameters.size(); ++p)
    tensors.push_back({schema.parameters[p].name, dtypeOf(schema.precision),
                       parameters.shape(p), parameters.values(p).at()});
  writeSafetensors(path, tensors, metadata);
}

} // namespace espalier
