// The function that each kind of step becomes. Each takes the frame and the two
// ends of a range of rows.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_STEPS_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_STEPS_H

#include "FrameCode.h"

namespace espalier::cpu {

void emitRows(FrameCode &code, batch::RowsOp op);
/// These two return their number of multiply-adds.
Expr emitProduct(FrameCode &code, batch::ProductOp op);
Expr emitOuterSum(FrameCode &code, batch::OuterSumOp op);

/// Fills the body of `pack`, once every product has been emitted.
void emitPacking(FrameCode &code);

} // namespace espalier::cpu

#endif
