// Finds the two loops that `attend` is made of, and gives large sets to
// `tree.attend`.

#include "Members.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Expr.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/Queries.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_FORMATTENTION
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// What a loop yields for a member that counts.
struct Terms {
  SmallVector<Value> values;
  ColumnPart test; ///< With no column if all of them count.
};

struct Scores {
  Value query;
  ColumnPart keys;

  bool operator==(const Scores &) const = default;
};

struct Attention {
  ReduceOp forTop;
  StopGradientOp top;
  Scores scores;
  ColumnPart values, test;
};

struct FormAttention : impl::FormAttentionBase<FormAttention> {
  void runOnOperation() override;
};

} // namespace

static std::optional<Terms> termsOf(ReduceOp loop, ArrayRef<Combiner> wanted) {
  if (loop.getAllCombiners() != wanted)
    return std::nullopt;
  OperandRange yielded = loop.getBody().front().back().getOperands();
  auto branch = yielded.front().getDefiningOp<scf::IfOp>();
  if (!branch)
    return Terms{yielded};
  auto addsNothing = [&](Value value) {
    return wanted.front() == Combiner::Sum
               ? matchPattern(value, m_AnyZeroFloat())
               : matchPattern(value, m_NegInfFloat());
  };
  ColumnPart test = partOfMember(branch.getCondition(), loop);
  if (!test.column || !llvm::equal(yielded, branch.getResults()) ||
      !llvm::all_of(branch.elseYield().getOperands(), addsNothing))
    return std::nullopt;
  return Terms{branch.thenYield().getOperands(), test};
}

/// Of a product along the last axis, of the member's key and something else.
static std::optional<Scores> scoresOf(Value score, ReduceOp loop) {
  auto product = score.getDefiningOp<ContractOp>();
  if (!product)
    return std::nullopt;
  auto [lhs, rhs, result] = product.getTerms();
  if (lhs != rhs || lhs.empty() || lhs.size() > 2 || result != lhs.drop_back())
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    Scores scores = {product->getOperand(side),
                     partOfMember(product->getOperand(1 - side), loop)};
    if (scores.keys.column &&
        !loop.getBody().isAncestor(scores.query.getParentRegion()))
      return scores;
  }
  return std::nullopt;
}

/// The part that a term is the weight times, head by head.
static ColumnPart weightedBy(Value weight, Value term, ReduceOp loop) {
  auto product = term.getDefiningOp<arith::MulFOp>();
  size_t headAxes = shapeOf(weight.getType()).size();
  if (!product || shapeOf(term.getType()).size() != headAxes + 1)
    return {};
  for (unsigned side : {0, 1})
    if (auto spread = product->getOperand(side).getDefiningOp<BroadcastOp>();
        spread && spread.getInput() == weight &&
        llvm::all_of(spread.getAxes(), std::logical_not()))
      return partOfMember(product->getOperand(1 - side), loop);
  return {};
}

static std::optional<Attention> match(ReduceOp sums) {
  std::optional<Terms> terms = termsOf(sums, {Combiner::Sum, Combiner::Sum});
  auto weight = terms ? terms->values[0].getDefiningOp<math::ExpOp>() : nullptr;
  auto shifted =
      weight ? weight.getOperand().getDefiningOp<arith::SubFOp>() : nullptr;
  auto top =
      shifted ? shifted.getRhs().getDefiningOp<StopGradientOp>() : nullptr;
  auto forTop = top ? top.getInput().getDefiningOp<ReduceOp>() : nullptr;
  if (!forTop || sums->isAncestor(top) || forTop.getSet() != sums.getSet() ||
      forTop.getNode() != sums.getNode())
    return std::nullopt;
  std::optional<Terms> first = termsOf(forTop, Combiner::Max);
  std::optional<Scores> scores = scoresOf(shifted.getLhs(), sums);
  ColumnPart values = weightedBy(weight, terms->values[1], sums);
  if (!first || !scores || !values.column || first->test != terms->test ||
      scoresOf(first->values[0], forTop) != scores)
    return std::nullopt;
  return Attention{forTop, top, *scores, values, terms->test};
}

static void form(ReduceOp sums, const Attention &attention) {
  Emitter builder(sums.getLoc(), sums);
  Expr count(builder, CountOp::create(builder, sums.getSet(), sums.getNode(),
                                      StringAttr()));
  auto branch = scf::IfOp::create(builder, sums.getResultTypes(),
                                  count >= costs::leastAttendedMembers,
                                  /*withElseRegion=*/true);
  sums.replaceAllUsesWith(branch);

  builder.setInsertionPointToStart(branch.thenBlock());
  Type total = sums.getResult(0).getType(), real = getElementTypeOrSelf(total);
  int64_t heads = llvm::product_of(shapeOf(total));
  auto byHead = [&](Value like) {
    return typeWithShape(real, {heads, shapeOf(like.getType()).back()});
  };
  auto [query, keys] = attention.scores;
  auto op = AttendOp::create(
      builder, byHead(sums.getResult(1)), typeWithShape(real, heads),
      typeWithShape(real, heads), sums.getSet(), sums.getNode(),
      Expr(builder, query).convert<ReshapeOp>(byHead(query)), keys.column,
      keys.offset, attention.values.column, attention.values.offset,
      attention.test.column);
  scf::YieldOp::create(
      builder,
      ValueRange{Expr(builder, op.getTotal()).convert<ReshapeOp>(total),
                 Expr(builder, op.getSums())
                     .convert<ReshapeOp>(sums.getResult(1).getType())});

  builder.setInsertionPointToStart(branch.elseBlock());
  IRMapping copies;
  for (Operation *loop : std::initializer_list<Operation *>{
           attention.forTop, attention.top, sums})
    builder.clone(*loop, copies);
  scf::YieldOp::create(builder,
                       copies.lookup(sums.getOperation())->getResults());
  sums.erase();
}

/// Whether one set is likely to meet many queries at once. A recurrence has
/// only one node of a tree on most levels.
static bool meetsManyQueries(ReduceOp loop) {
  auto rowCase = loop->getParentOfType<CaseOp>();
  if (!isa<NodeType>(rowCase.getRow().getType()) || !privateRowOf(loop))
    return false;
  return loop.getSet() == NodeSet::Siblings ||
         (loop.getSet() == NodeSet::Nodes &&
          isa<MapOp, FoldOp, DescendOp>(rowCase->getParentOp()));
}

void FormAttention::runOnOperation() {
  // Along an axis, the lanes of a vector are taken by its positions.
  if (auto program = onlyOp<ProgramOp>(getOperation());
      !program || hasAxis(program))
    return;
  SmallVector<ReduceOp> loops;
  getOperation().walk([&](ReduceOp loop) {
    if (meetsManyQueries(loop))
      loops.push_back(loop);
  });
  for (ReduceOp loop : loops)
    if (std::optional<Attention> attention = match(loop))
      form(loop, *attention);
}

} // namespace espalier::tree
