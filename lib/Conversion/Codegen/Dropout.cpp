// The masks of dropout: a hash of the site, the rows and the element.

#include "Dropout.h"

#include "espalier/Dialect/Tree/IR/Axis.h"

using namespace mlir;

namespace espalier::codegen {

/// Scrambles the bits of integers, by multiplying and folding the high half
/// down.
static Expr scramble(Expr x) {
  unsigned bits = getElementTypeOrSelf(x.type()).getIntOrFloatBitWidth();
  auto fold = [&](Expr y) {
    return y ^ y.apply<arith::ShRUIOp>(like(y, bits / 2));
  };
  // Odd numbers from the fractions of the golden ratio and of the root of 2.
  for (uint64_t factor : {0x9e3779b97f4a7c15U, 0x6a09e667f3bcc909U})
    x = fold(x) * (static_cast<int64_t>(factor) >> (64 - bits) | 1);
  return fold(x);
}

/// The place along the axis of the example that a mask's rows belong to.
static Expr positionOf(FrameAccess &code, tree::DropoutMaskOp op,
                       ArrayRef<Expr> rows, Expr copy) {
  auto types = op.getKeys().getTypes();
  auto key =
      llvm::find_if(types, llvm::IsaPred<tree::NodeType, tree::ExampleType>);
  Expr example = rows[key - types.begin()];
  if (isa<tree::NodeType>(*key))
    example = code.array(ESPALIER_FRAME(tree)).row(example) /
              code.layout.schema.numTreeSlots;
  return code.array(ESPALIER_FRAME(position))
      .row(copy ? example * code.count(ESPALIER_FRAME(numCopies)) + copy
                : example);
}

Expr dropoutMask(FrameAccess &code, tree::DropoutMaskOp op,
                 ArrayRef<Expr> operands, Expr element, Expr copy) {
  int64_t lanes = laneCount(element);
  Expr key = scramble(code.count(ESPALIER_FRAME(dropoutKey)) + op.getSite());
  for (auto [domain, row] :
       llvm::zip(op.getKeys().getTypes(), operands.drop_front()))
    key = scramble(key + code.sourceOf(domain, row));
  if (tree::isPer(op->getParentOfType<batch::ProgramOp>()) &&
      tree::drawsByPosition(op))
    key = scramble(key + positionOf(code, op, operands.drop_front(), copy));
  auto word = [&](Expr wide) {
    return splat(wide.convert<arith::TruncIOp>(code.getI32Type()), lanes);
  };
  Expr draw = scramble(scramble(word(key) + element) ^ word(key >> 32));

  constexpr int64_t outcomes = 1 << 24; // All exact, even in f32.
  Expr training = code.count(ESPALIER_FRAME(training)) != 0;
  Expr p = zeroUnless(training, operands.front());
  Expr uniform = (draw & (outcomes - 1))
                     .convert<arith::SIToFPOp>(lanesOf(p.type(), lanes));
  if (op.getUniform())
    return 1 - uniform *
                   splat(zeroUnless(training, like(p, 1.0 / outcomes)), lanes);
  return zeroUnless(uniform >= splat(p * outcomes, lanes),
                    splat(1 / (1 - p), lanes));
}

} // namespace espalier::codegen
