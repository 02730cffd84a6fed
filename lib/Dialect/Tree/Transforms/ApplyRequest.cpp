// Cuts a model down to the program that a command asks for.

#include "espalier/Dialect/Tree/IR/Queries.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_APPLYREQUEST
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {
struct ApplyRequest : impl::ApplyRequestBase<ApplyRequest> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Appends the ops of a kind that have these numbers, if there are such.
template <typename Op, typename Parent>
static bool pick(Parent parent, ArrayRef<int> numbers,
                 SmallVectorImpl<Operation *> &picked) {
  auto all = llvm::to_vector(parent.template getOps<Op>());
  for (int number : numbers) {
    if (number < 0 || number >= std::ssize(all)) {
      parent.emitOpError("has no ") << Op::getOperationName() << ' ' << number;
      return false;
    }
    picked.push_back(all[number]);
  }
  return true;
}

void ApplyRequest::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program)
    return;
  SmallVector<Operation *> kept, target, wrt;
  if (!pick<EntryOp>(program, entries, kept) ||
      (differentiate >= 0 &&
       !pick<EntryOp>(program, {differentiate}, target)) ||
      !pick<ParameterOp>(getOperation(), parameters, wrt) ||
      !pick<DatumOp>(getOperation(), inputs, wrt))
    return signalPassFailure();
  auto all = llvm::to_vector(program.getOps<EntryOp>());
  OpBuilder builder = OpBuilder::atBlockEnd(&program.getBody().front());
  for (Operation *entry : kept)
    builder.clone(*entry);
  if (!target.empty()) {
    auto entry = cast<EntryOp>(target.front());
    auto symbols = llvm::map_to_vector(wrt, [](Operation *op) -> Attribute {
      return FlatSymbolRefAttr::get(op);
    });
    GradientOp::create(builder, entry.getLoc(), entry.getKind(),
                       entry.getLabel(), builder.getArrayAttr(symbols), byNode);
  }
  for (EntryOp entry : all)
    entry.erase();
  if (!byNode)
    program.walk([](ParamOp param) { param.getCreditMutable().clear(); });
}

} // namespace espalier::tree
