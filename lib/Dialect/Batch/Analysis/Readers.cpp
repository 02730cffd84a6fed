// Which rows of an accumulator are read.

#include "espalier/Dialect/Batch/Analysis/Readers.h"

#include "espalier/Dialect/Tree/IR/Rosters.h"

using namespace mlir;

namespace espalier::batch {

Readers::Readers(Value buffer)
    : everywhere(!isa<tree::NodeType>(bufferTypeOf(buffer).getRow())) {
  for (Operation *user : buffer.getUsers()) {
    if (isa<ClearOp, AddOp>(user))
      continue;
    auto load = dyn_cast<LoadOp>(user);
    auto range = user->getParentOfType<RangeOp>();
    if (!range ||
        (load && load.getRow() != user->getParentOfType<RowsOp>().getRow()))
      everywhere = true;
    else if (int roster = tree::rosterOf(range); roster >= 0)
      rosters.insert(roster);
    else
      constructors.insert_range(constructorsOf(range));
  }
}

} // namespace espalier::batch
