// Copies the fields of examples that are alike to where lanes read them whole.

#ifndef ESPALIER_RUNTIME_GATHERER_H
#define ESPALIER_RUNTIME_GATHERER_H

#include "espalier/Data/Dataset.h"
#include "espalier/Model/Module.h"

namespace espalier {

/// Takes time linear in the values, and allocates only to grow.
class Gatherer {
public:
  Gatherer(const Schema &schema, const Program &program)
      : schema(schema), program(program) {}

  /// Fills the buffers of `Program::gathers`, in a frame with copies.
  void gather(const Dataset &data, const abi::Frame &frame);

private:
  template <typename Word>
  void gather(const GatherDecl &decl, const Column &column,
              const abi::Frame &frame);

  const Schema &schema;
  const Program &program;
  /// For each element of an example, in the dataset's order: the place of its
  /// first copy in the buffer.
  std::vector<int64_t> places;
};

} // namespace espalier

#endif
