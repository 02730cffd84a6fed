// Reads and writes safetensors files: named tensors, and texts as metadata.

#ifndef ESPALIER_DATA_SAFETENSORS_H
#define ESPALIER_DATA_SAFETENSORS_H

#include "espalier/Model/Schema.h"
#include "espalier/Support/Checksum.h"
#include "espalier/Support/Files.h"

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace espalier {

using Metadata = std::map<std::string, std::string>;

/// "F32" or "F64".
std::string dtypeOf(Precision precision);

/// An open file whose header has been checked in full. A tensor's bytes go
/// from the file straight to where the caller wants them.
class SafetensorsReader {
public:
  struct Tensor {
    std::string name;
    std::string dtype; ///< As the format spells it: "F32", "I64", "U8"...
    Shape shape;
    uint64_t offset = 0; ///< From the start of the file.
    uint64_t bytes = 0;
  };

  explicit SafetensorsReader(const std::string &path);
  /// `bytes` must outlive the reader. `name` stands for the file in errors.
  SafetensorsReader(std::span<const std::byte> bytes, std::string name);
  SafetensorsReader(SafetensorsReader &&) noexcept;
  SafetensorsReader &operator=(SafetensorsReader &&) noexcept;
  ~SafetensorsReader();

  const std::string &name() const { return fileName; }
  const Metadata &metadata() const { return texts; }
  /// The metadata of this key; null if there is none.
  const std::string *text(const std::string &key) const;
  /// In name order.
  const std::vector<Tensor> &tensors() const { return index; }
  /// Null if there is none.
  const Tensor *find(std::string_view name) const;

  /// Of all their bytes, in the file's order.
  Checksum checksumOfTensors() const;
  /// Throws if the header is as Espalier wrote it, and the tensors are not.
  /// False if it is Espalier's header with some bytes changed. Neither a file
  /// that another program wrote or rewrote nor bytes in memory are checked.
  bool verify() const;

  /// Fills `out` with the tensor's `bytes` bytes.
  void readBytes(const Tensor &tensor, void *out) const;
  /// Fills `out` with the elements as reals of `precision`, converting from
  /// F16, BF16, F32 or F64. Throws for any other dtype.
  void readReals(const Tensor &tensor, Precision precision, void *out) const;

private:
  class Storage;
  void readHeader();

  std::string fileName;
  std::unique_ptr<Storage> storage;
  Metadata texts;
  uint64_t tensorsBegin = 0;
  /// What an untouched header of Espalier's gives as `checksumOfTensors`.
  std::string promisedChecksum;
  bool headerWasChanged = false;
  std::vector<Tensor> index;
};

/// A tensor to write. The bytes stay the caller's.
struct TensorView {
  std::string name;
  std::string dtype;
  Shape shape;
  const void *data = nullptr; ///< Row-major.
};

/// A file to write. Equal contents give equal bytes.
struct SafetensorsView {
  std::vector<TensorView> tensors;
  Metadata metadata;

  /// Throws, for the file `name`, if the header would be past its limit.
  uint64_t size(const std::string &name) const;
  void writeTo(AtomicFile &file) const;
  std::string encode() const;
};

} // namespace espalier

#endif
