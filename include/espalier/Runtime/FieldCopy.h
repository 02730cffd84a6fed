// A large field's values, in the layout that generated code reads them in.

#ifndef ESPALIER_RUNTIME_FIELDCOPY_H
#define ESPALIER_RUNTIME_FIELDCOPY_H

#include "espalier/Data/Dataset.h"
#include "espalier/Model/Module.h"
#include "espalier/Runtime/Memory.h"

#include <span>

namespace espalier {

/// Keeps values from chunk to chunk, so that a sequence attached to every tree
/// of a batch is copied once. It has room for little more than one chunk's.
class FieldCopy {
public:
  FieldCopy(const FieldCopyDecl &decl, Precision precision, Memory::Use use)
      : decl(decl), precision(precision), use(use) {}

  /// Must come first whenever the data may have changed.
  void forget();
  /// The values of some of the dataset's nodes. The result's `entry` goes by
  /// their places in that list, and it lasts until the next call.
  abi::Field fetch(const Dataset &data, std::span<const int32_t> nodes);

private:
  void makeRoom(const Column &column, std::span<const int32_t> nodes);
  int64_t slotBytes() const;

  const FieldCopyDecl &decl;
  Precision precision;
  Memory::Use use;
  Memory slots;
  int64_t capacity = 0;
  /// An entry is one of the column's pool. It has slot -1 until it is copied.
  std::vector<int32_t> slotOfEntry, entryOfSlot, slotOfRow;
};

} // namespace espalier

#endif
