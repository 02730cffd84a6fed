// Copies the fields of examples that are alike to where lanes read them whole.

#include "Gather.h"

#include "Codegen/Structure.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

static Ptr placeOf(FrameCode &code, Operation *op, Expr row, Expr copy) {
  Type type = op->getResult(0).getType();
  return code.buffer(code.workspace.gatheredBy(op), storedType(type)) +
         (row * code.count(ESPALIER_FRAME(numCopies)) + copy) *
             batch::elementsOf(type);
}

std::optional<Ptr> gatheredAt(FrameCode &code, Operation *op, Expr row,
                              Expr copy) {
  auto field = dyn_cast<tree::FieldOp>(op);
  int column = code.layout.columnOf(
      field ? field.getDatumAttr() : cast<tree::HasOp>(op).getDatumAttr());
  auto hasIt = [&](const ConstructorDecl &constructor) {
    return std::ranges::count(constructor.fields, column, &FieldDecl::column);
  };
  if (!isa<tree::NodeType>(op->getOperand(0).getType()) ||
      (field && field.getHeld()) ||
      !llvm::all_of(code.layout.schema.constructors, hasIt))
    return std::nullopt;
  return placeOf(code, op, row, copy);
}

/// It takes a few examples at a time from end to end, since each lies together
/// in the dataset.
void emitGathering(FrameCode &code) {
  int64_t lanes = code.workspace.alikeLanes(),
          few = std::min<int64_t>(lanes, 4);
  auto gather = [&](Operation *op, Expr row, Expr copy, ArrayRef<Expr> shifts) {
    Ptr to = placeOf(code, op, row, copy & -lanes) + (copy & (lanes - 1));
    auto field = dyn_cast<tree::FieldOp>(op);
    SmallVector<Ptr> sources;
    for (int64_t i = 0; i < few; ++i) {
      llvm::SaveAndRestore shifted(code.nodeShift, shifts[i]);
      if (field)
        sources.push_back(fieldAddress(code, field, row));
      else
        storeScalar(to + i, code.getI1Type(), structure(code, op, row));
    }
    for (int64_t k = 0; field && k < batch::elementsOf(field.getType()); ++k)
      (to + k * lanes)
          .store(fromLanes(llvm::map_to_vector(
              sources, [&](Ptr from) { return (from + k).load(); })));
  };
  code.loop(code.integer(0), code.count(ESPALIER_FRAME(numCopies)),
            code.integer(few), [&](Expr copy) {
              Exprs shifts =
                  llvm::map_to_vector(llvm::seq(few), [&](int64_t i) {
                    return code.array(ESPALIER_FRAME(nodeShift)).row(copy + i);
                  });
              code.loop(code.integer(0), code.count(ESPALIER_FRAME(numNodes)),
                        [&](Expr row) {
                          for (auto [op, buffer] : code.workspace.gathered())
                            gather(op, row, copy, shifts);
                        });
            });
}

} // namespace espalier::cpu
