// Sums whose length depends on the data, which must not drift as it grows.
//
// In f32 such a total has a residue: the error of its last addition, which the
// next one corrects (Kahan's summation). The total alone is the result.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_TOTALS_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_TOTALS_H

#include "FrameAccess.h"

namespace espalier::codegen {

/// Whether a reduction of values of this type needs a residue.
bool drifts(tree::Combiner combiner, mlir::Type type);

/// What a loop carries for one element of a reduction: a total and its residue.
inline constexpr size_t totalSize = 2;
Exprs emptyTotal(Code &code, tree::Combiner combiner, mlir::Type type);
Exprs withTerm(FrameAccess &code, tree::Combiner combiner,
               llvm::ArrayRef<Expr> total, Expr term);

/// From the elements of a buffer or a gradient to their residues. It is 0 at
/// run time while the sums are short, and null if they never need any.
Expr distanceToResidues(FrameAccess &code, mlir::Value buffer);
/// The same for one addition, which needs none if no other meets it.
Expr distanceToResidues(FrameAccess &code, batch::AddOp add);

/// Combines a term with what is at a place, whose residue is at such a
/// distance.
void addAt(FrameAccess &code, tree::Combiner combiner, Ptr place, Expr distance,
           Expr term);

} // namespace espalier::codegen

#endif
