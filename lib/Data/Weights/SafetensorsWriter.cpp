// Writes safetensors files, with checksums that only an untouched header binds.

#include "espalier/Data/Safetensors.h"

#include "Weights/Layout.h"
#include "espalier/Data/Limits.h"
#include "espalier/Support/Diagnostic.h"
#include "espalier/Support/JsonWriter.h"
#include "espalier/Support/Text.h"

#include <algorithm>
#include <fmt/format.h>

namespace espalier {
using namespace safetensors;
namespace {

std::string_view bytesOfView(const TensorView &tensor) {
  return {static_cast<const char *>(tensor.data),
          elementsOf(tensor.shape) * elementBytes(tensor.dtype)};
}

/// The widest elements go first, so that every tensor is aligned.
std::vector<TensorView> inFileOrder(std::vector<TensorView> tensors) {
  std::ranges::sort(tensors, [](const TensorView &a, const TensorView &b) {
    return std::pair(elementBytes(b.dtype), std::string_view(a.name)) <
           std::pair(elementBytes(a.dtype), std::string_view(b.name));
  });
  return tensors;
}

void writeSizes(JsonWriter &json, const Shape &sizes) {
  json.beginArray();
  for (int64_t size : sizes)
    json.integer(size);
  json.endArray();
}

/// With the 8 bytes of its size.
std::string headerOf(const std::string &name,
                     const std::vector<TensorView> &tensors,
                     const Metadata &metadata, Checksum ofTensors) {
  JsonWriter json;
  // The JSON goes on from the end of the checksums, in the metadata.
  json.null().take();
  for (const auto &[key, text] : metadata)
    json.key(key).string(text);
  json.endObject();
  int64_t offset = 0;
  for (const TensorView &tensor : tensors) {
    int64_t end = offset + std::ssize(bytesOfView(tensor));
    json.key(tensor.name).beginObject().key("dtype").string(tensor.dtype);
    writeSizes(json.key("shape"), tensor.shape);
    writeSizes(json.key("data_offsets"), {offset, end});
    json.endObject();
    offset = end;
  }
  std::string sealed = ofTensors.text() + "\"" + json.endObject().take();
  sealed.append(-(sealedFrom + sealed.size()) % prefixBytes, ' ');
  uint64_t size = sealedFrom + sealed.size();
  if (size > limits::weightsHeaderBytes)
    failInFile(name,
               fmt::format("the header, with its vocabularies, would pass the "
                           "limit of {} bytes; raise a vocabulary's min_count",
                           limits::weightsHeaderBytes));
  return std::string(reinterpret_cast<const char *>(&size), prefixBytes)
      .append(sealOpening)
      .append(Checksum().add(sealed).text())
      .append(sealed);
}

template <typename Write>
void encode(const SafetensorsView &file, const std::string &name, Write write) {
  std::vector<TensorView> tensors = inFileOrder(file.tensors);
  Checksum ofTensors;
  for (const TensorView &tensor : tensors)
    ofTensors.add(bytesOfView(tensor));
  write(headerOf(name, tensors, file.metadata, ofTensors));
  for (const TensorView &tensor : tensors)
    write(bytesOfView(tensor));
}

} // namespace

uint64_t SafetensorsView::size(const std::string &name) const {
  uint64_t bytes = headerOf(name, inFileOrder(tensors), metadata, {}).size();
  for (const TensorView &tensor : tensors)
    bytes += bytesOfView(tensor).size();
  return bytes;
}

void SafetensorsView::writeTo(AtomicFile &file) const {
  espalier::encode(*this, file.name(),
                   [&](std::string_view piece) { file.write(piece); });
}

std::string SafetensorsView::encode() const {
  std::string bytes;
  espalier::encode(*this, "<weights>",
                   [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

} // namespace espalier
