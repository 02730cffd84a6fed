// Finds the parameter that a family stands for, as a step runs.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_FAMILIES_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_FAMILIES_H

#include "FrameAccess.h"

namespace espalier::codegen {

/// A parameter as Tree/IR/Keyed.h describes it. Any other has no members.
class Family {
public:
  Family(const Layout &layout, int parameter);

  /// How many distinct members it has.
  int64_t size() const { return std::ssize(members); }
  /// The place among them of the one that a step's rows read.
  Expr placeIn(FrameAccess &step) const;
  /// A field of the struct that one of the frame's arrays has for the member at
  /// a place.
  Expr load(FrameAccess &code, Expr place, size_t array, size_t structSize,
            size_t field, mlir::Type type) const;

private:
  int parameter;
  llvm::SmallVector<int32_t> members; ///< Their numbers in the schema.
  llvm::SmallVector<int32_t> places;  ///< By constructor.
};

/// As `FrameAccess::ofStruct`, for a parameter that may be a family.
template <typename Struct>
Expr ofParameter(FrameAccess &step, size_t array, int parameter, size_t field,
                 mlir::Type type) {
  Family family(step.layout, parameter);
  if (!family.size())
    return step.ofStruct<Struct>(array, parameter, field, type);
  return step.atEntry([&] {
    return family.load(step, family.placeIn(step), array, sizeof(Struct), field,
                       type);
  });
}

/// Whether a range's steps use a family or its gradient. They must then be
/// called for the rows of one constructor at a time.
bool usesFamily(batch::RangeOp range);

} // namespace espalier::codegen

#endif
