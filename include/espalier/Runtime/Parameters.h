// The values of a model's parameters, and one thread's gradient of them.

#ifndef ESPALIER_RUNTIME_PARAMETERS_H
#define ESPALIER_RUNTIME_PARAMETERS_H

#include "espalier/Model/ABI.h"
#include "espalier/Runtime/Memory.h"

#include <span>
#include <vector>

namespace espalier {

/// Indexed like the schema's parameters.
class Parameters {
public:
  /// All zeros. `vocabularySizes` gives each table its number of rows.
  Parameters(const Schema &schema, std::span<const int64_t> vocabularySizes);

  Parameters clone() const;
  /// Copies parameters of the same shapes.
  void assign(const Parameters &other);
  /// Keeps a parameter's values, but in the other's memory for it, and leaves
  /// the other its own. They have the same shape.
  void takeMemory(int p, Parameters &other);
  /// Gives each parameter its declared initial value. The draws depend only on
  /// the seed and the parameter's name.
  void initialize(uint64_t seed);

  const Schema &schema() const { return *model; }
  int size() const { return int(arrays.size()); }
  bool isTable(int p) const {
    return model->parameters[p].tableVocabulary >= 0;
  }
  /// With a table's number of rows filled in.
  const Shape &shape(int p) const { return shapes[p]; }
  /// The elements in one row of a table.
  int64_t rowSize(int p) const { return arrays[p].size() / shapes[p][0]; }

  const Reals &values(int p) const { return arrays[p]; }
  /// Call it anew for each change: that is what marks packed copies as stale.
  Reals &edit(int p) {
    ++edits;
    return arrays[p];
  }
  uint64_t version() const { return edits; }

  const abi::Parameter *abi() const { return views.data(); }

private:
  Parameters(const Schema &schema, std::vector<Shape> shapes);

  const Schema *model;
  std::vector<Shape> shapes;
  std::vector<Reals> arrays;
  std::vector<abi::Parameter> views;
  uint64_t edits = 0;
};

/// Dense parameters have their own shape; tables have a slot for each row that
/// was read. See `abi::Gradient`.
class Gradients {
public:
  /// Zero, with room only for the parameters in `wanted`.
  Gradients(const Parameters &parameters, std::span<const int> wanted,
            Memory::Use dense);

  abi::Gradient &operator[](int p) { return views[p]; }
  const abi::Gradient &operator[](int p) const { return views[p]; }
  abi::Gradient *abi() { return views.data(); }
  const Reals &values(int p) const { return storage[p].values; }

  /// Element `i` of the parameter's gradient, whether dense or not.
  double get(int p, int64_t i) const;

  /// Counts terms that are about to be added to each element, and returns
  /// whether the sums are long with them. They then have residues.
  bool expect(int64_t terms);
  /// The same, for a processor's outer sums over this many ranges. They use
  /// residues only if both say so.
  bool expectOuterSums(int64_t terms, int64_t ranges);
  void keepResidues();

  /// Ends the sums, and forgets the tables' rows. That is all it takes to make
  /// those zero.
  void releaseRows();
  void clear();

private:
  struct Storage {
    Reals values, residues;
    std::vector<int32_t> slotOfRow, rowOfSlot;
  };
  const Parameters &parameters;
  std::vector<Storage> storage;
  std::vector<abi::Gradient> views;
  int64_t termsSoFar = 0, tilesSoFar = 0;
  bool residuesInUse = false;
};

} // namespace espalier

#endif
