// The derivative of a product in one factor: the product of the others.
//
// That is the whole product divided by the factor, as long as the whole is a
// normal number. Where it is not, one more pass sets aside the factors that
// cannot be divided out, and multiplies the square roots of the rest. Roots
// have twice the range, which is enough: a partial product of all the factors
// is only one factor away from a partial product of the others.

#include "Rules.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include <limits>

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {

using Exprs = SmallVector<Expr>;

static Expr isFinite(Expr x) {
  return magnitude(x) < std::numeric_limits<double>::infinity();
}

static Expr isNormal(Expr x) {
  double least = getElementTypeOrSelf(x.type()).isF32()
                     ? std::numeric_limits<float>::min()
                     : std::numeric_limits<double>::min();
  return isFinite(x) & (magnitude(x) >= least);
}

static Expr oneUnless(Expr condition, Expr value) {
  return select(condition, value, like(value, 1));
}

static Expr withSignOf(Expr x, Expr value) {
  return select(x < 0, -value, value);
}

/// The results of one of two functions, of which only that one runs.
static Exprs branch(Expr condition, TypeRange types,
                    function_ref<Exprs(bool taken)> body) {
  Emitter &builder = condition.builder();
  auto op =
      scf::IfOp::create(builder, types, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (bool taken : {true, false}) {
    builder.setInsertionPointToStart(taken ? op.thenBlock() : op.elseBlock());
    scf::YieldOp::create(builder, llvm::to_vector_of<Value>(body(taken)));
  }
  return llvm::map_to_vector(
      op.getResults(), [&](Value result) { return Expr(builder, result); });
}

namespace {
/// What `othersOf` needs to know of all the factors.
enum Summary : uint8_t {
  /// The whole product is these two multiplied, though it may be out of range.
  FirstHalf,
  SecondHalf,
  /// The product of the others at a zero, and at +inf or NaN.
  AtZero,
  AtWild,
  SummarySize
};
} // namespace

/// A factor is zero, wild (infinite or NaN) or tame. An infinity's sign counts
/// as a tame factor.
static Exprs summarise(OverMembers overMembers) {
  using enum Combiner;
  Exprs totals = overMembers({Sum, Sum, Prod, Prod, Prod}, [](Expr x) {
    Expr zero = like(x, 0), one = like(x, 1), finite = isFinite(x);
    Expr tame = select(finite & (x != 0), x, withSignOf(x, one));
    return Exprs{select(x == 0, one, zero), select(finite, zero, one),
                 select(finite, one, magnitude(x)), tame,
                 withSignOf(x, magnitude(tame).apply<math::SqrtOp>())};
  });
  Expr zeros = totals[0], wilds = totals[1], wild = totals[2];
  Expr tame = totals[3], root = totals[4];

  // Roots round, so the plain product is preferred.
  Expr inRange = isNormal(tame), noZero = zeros == 0;
  Expr first = select(inRange, tame, root);
  Expr second = select(inRange, like(root, 1), magnitude(root));
  Expr whole = first * second;
  return {zeroUnless(noZero, first) * wild, oneUnless(noZero, second),
          zeroUnless(zeros == 1, whole) * wild,
          zeroUnless(noZero, whole) * oneUnless(wilds != 1, wild)};
}

static Expr othersOf(Expr x, ArrayRef<Expr> summary) {
  Expr atTame = summary[FirstHalf] / x * summary[SecondHalf];
  return select(isFinite(x), select(x == 0, summary[AtZero], atTame),
                withSignOf(x, summary[AtWild]));
}

std::function<Expr(Expr)> factorAdjoint(Expr product, Expr g,
                                        OverMembers overMembers) {
  Type type = product.type();
  // A partial product that leaves the range never comes back, so the result
  // tells whether any did.
  Expr abnormal = select(isNormal(product), like(g, 0), like(g, 1));
  Expr count =
      collapse(Combiner::Sum, abnormal, otherAxes(shapeOf(type).size(), {}));
  Expr rare = count > 0;
  Exprs summary =
      branch(rare, SmallVector<Type>(SummarySize, type), [&](bool taken) {
        Emitter &builder = g.builder();
        return taken ? summarise(overMembers)
                     : Exprs(SummarySize,
                             Expr(builder, UnreadOp::create(builder, type)));
      });
  return [=](Expr factor) {
    return branch(rare, type,
                  [&](bool taken) {
                    return Exprs{g * (taken ? othersOf(factor, summary)
                                            : product / factor)};
                  })
        .front();
  };
}

} // namespace espalier::autodiff
