// Turns logsumexp(M + x) into the logarithm of a product of exponentials.
//
// Each factor is shifted so that its elements are at most 1. A term that then
// underflows is lost, which is harmless while the sum is far above it. Where a
// sum is not, or is a NaN, the node takes the logsumexp as it was written.

#include "Dependence.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"
#include "espalier/Dialect/Tree/IR/Varying.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_FACTORLOGSUMS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// Some of the axes of the logsumexp's input.
using Axes = SmallVector<int64_t>;

/// A value that is repeated along the axes that it lacks, and added.
struct Term {
  Value value;
  Axes axes;
  bool negative;
};

/// The terms that become one operand of the product.
struct Factor {
  void add(const Term &term);

  SmallVector<Term> terms;
  Axes axes;
  /// Whether it is a matrix that a later pass computes once for many nodes.
  bool shared = false;
};

/// The logsumexp of each log_softmax that a factor has undone, with a value
/// that equals it and takes the factor's exponentials.
using Normalisers = llvm::MapVector<Operation *, Value>;

/// One logsumexp.
class LogSum {
public:
  LogSum(CollapseOp op, const Sources &sources);
  /// Divides the terms between the factors, and says whether that saves work.
  bool plan(const Varying &varying);
  void rewrite(Normalisers &normalisers);

private:
  void collect(const Term &term, int depth);
  bool isSharedMatrix(Value value) const;
  Axes keptOf(ArrayRef<int64_t> axes) const;
  Type typeOf(ArrayRef<int64_t> axes) const;
  int64_t sizeOf(ArrayRef<int64_t> axes) const;
  Expr spread(Expr value, ArrayRef<int64_t> from, ArrayRef<int64_t> to) const;
  Expr sumOf(ArrayRef<Term> some, ArrayRef<int64_t> axes);

  CollapseOp op;
  const Sources &sources;
  Emitter builder;
  Axes all, kept;
  /// The ops that add and repeat the terms, each after those that it uses.
  llvm::SetVector<Operation *> joints;
  SmallVector<Term> terms;
  std::array<Factor, 2> factors;
  SmallVector<Term> outside; ///< Those with no summed axis.
};

struct FactorLogSums : impl::FactorLogSumsBase<FactorLogSums> {
  void runOnOperation() override;
};

} // namespace

static constexpr int deepest = 6;

/// The least sum that is trusted: about the square root of the least normal
/// number, which leaves room to divide an adjoint by it.
static double leastSumOf(Type type) {
  return getElementTypeOrSelf(type).isF32() ? 0x1p-60 : 0x1p-500;
}

static bool covers(ArrayRef<int64_t> axes, ArrayRef<int64_t> some) {
  return llvm::all_of(
      some, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
}

/// For each of `some`, its place among the axes.
static Axes placesOf(ArrayRef<int64_t> some, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(some, [&](int64_t axis) -> int64_t {
    return llvm::find(axes, axis) - axes.begin();
  });
}

static std::string lettersOf(ArrayRef<int64_t> axes) {
  std::string letters;
  for (int64_t axis : axes)
    letters += static_cast<char>('a' + axis);
  return letters;
}

/// Whether a value is a broadcast, or a sum with one among its terms.
static bool hasBroadcast(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  if (depth >= deepest || !isa_and_nonnull<arith::AddFOp, arith::SubFOp>(op))
    return isa_and_nonnull<BroadcastOp>(op);
  return hasBroadcast(op->getOperand(0), depth + 1) ||
         hasBroadcast(op->getOperand(1), depth + 1);
}

/// If a value is x less a reduction of x along some axes, that reduction.
static CollapseOp subtractedFrom(Value value, Combiner combiner) {
  auto difference = value.getDefiningOp<arith::SubFOp>();
  auto repeat = difference ? difference.getRhs().getDefiningOp<BroadcastOp>()
                           : BroadcastOp();
  if (!repeat)
    return {};
  Operation *op = repeat.getInput().getDefiningOp();
  while (isa_and_nonnull<ReshapeOp>(op) ||
         (combiner == Combiner::Max && isa_and_nonnull<StopGradientOp>(op)))
    op = op->getOperand(0).getDefiningOp();
  auto reduction = dyn_cast_or_null<CollapseOp>(op);
  if (!reduction || reduction.getCombiner() != combiner ||
      reduction.getInput() != difference.getLhs() ||
      !llvm::equal(repeat.getAxes(), otherAxes(shapeOf(value.getType()).size(),
                                               reduction.getAxes())))
    return {};
  return reduction;
}

/// If a value is a log_softmax, its logsumexp, whose greatest term is 0.
static CollapseOp normaliserOf(Value value) {
  CollapseOp total = subtractedFrom(value, Combiner::LogSumExp);
  CollapseOp top =
      total ? subtractedFrom(total.getInput(), Combiner::Max) : CollapseOp();
  return top && top.getAxes() == total.getAxes() ? total : CollapseOp();
}

/// The exponential of the log_softmax that has this logsumexp.
static Value softmaxOf(CollapseOp normaliser, Normalisers &normalisers) {
  Emitter builder(normaliser.getLoc(), normaliser);
  Expr weights = Expr(builder, normaliser.getInput()).apply<math::ExpOp>();
  Expr total = collapse(Combiner::Sum, weights, normaliser.getAxes());
  normalisers.insert({normaliser, total.apply<math::LogOp>()});
  return weights * broadcast(1 / total, weights.type(),
                             otherAxes(shapeOf(weights.type()).size(),
                                       normaliser.getAxes()));
}

void Factor::add(const Term &term) {
  terms.push_back(term);
  for (int64_t axis : term.axes)
    if (!llvm::is_contained(axes, axis))
      axes.push_back(axis);
}

LogSum::LogSum(CollapseOp op, const Sources &sources)
    : op(op), sources(sources), builder(op.getLoc(), op),
      all(otherAxes(shapeOf(op.getInput().getType()).size(), {})),
      kept(keptOf(all)) {
  collect({op.getInput(), all, false}, 0);
}

void LogSum::collect(const Term &term, int depth) {
  Operation *joint = term.value.getDefiningOp();
  if (auto repeat = dyn_cast_or_null<BroadcastOp>(joint)) {
    Axes axes = llvm::map_to_vector(
        repeat.getAxes(), [&](int64_t axis) { return term.axes[axis]; });
    collect({repeat.getInput(), axes, term.negative}, depth);
  } else if (hasBroadcast(term.value, depth) &&
             !sources.of(term.value).isShared()) {
    collect({joint->getOperand(0), term.axes, term.negative}, depth + 1);
    collect({joint->getOperand(1), term.axes,
             term.negative != isa<arith::SubFOp>(joint)},
            depth + 1);
  } else {
    return terms.push_back(term);
  }
  joints.insert(joint);
}

bool LogSum::isSharedMatrix(Value value) const {
  Source source = sources.of(value);
  return source.isShared() && (!source.key || runsForNodes(op)) &&
         isWorthBatching(value.getType());
}

Axes LogSum::keptOf(ArrayRef<int64_t> axes) const {
  CollapseOp sum = op;
  return llvm::filter_to_vector(axes, [&](int64_t axis) {
    return !llvm::is_contained(sum.getAxes(), axis);
  });
}

Type LogSum::typeOf(ArrayRef<int64_t> axes) const {
  Type whole = op->getOperand(0).getType();
  return typeWithShape(getElementTypeOrSelf(whole),
                       llvm::map_to_vector(axes, [&](int64_t axis) {
                         return shapeOf(whole)[axis];
                       }));
}

int64_t LogSum::sizeOf(ArrayRef<int64_t> axes) const {
  return llvm::product_of(shapeOf(typeOf(axes)));
}

Expr LogSum::spread(Expr value, ArrayRef<int64_t> from,
                    ArrayRef<int64_t> to) const {
  return broadcast(value, typeOf(to), placesOf(from, to));
}

Expr LogSum::sumOf(ArrayRef<Term> some, ArrayRef<int64_t> axes) {
  Expr sum;
  for (const Term &term : some) {
    Expr value(builder, term.value);
    value = spread(term.negative ? -value : value, term.axes, axes);
    sum = sum ? sum + value : value;
  }
  return sum;
}

bool LogSum::plan(const Varying &varying) {
  SmallVector<Term> inside;
  for (const Term &term : terms)
    (keptOf(term.axes) == term.axes ? outside : inside).push_back(term);
  // Along an axis, lanes take a product of any size at full speed.
  bool alongAxis = varying(op);
  if (inside.size() < 2 ||
      (!alongAxis && sizeOf(all) < costs::leastBatchedElements) ||
      all.size() > 'z' - 'a')
    return false;

  auto merit = [&](const Term &term) {
    return std::tuple(isSharedMatrix(term.value), !varying(term.value),
                      sizeOf(term.axes));
  };
  std::swap(inside.front(), *std::ranges::max_element(inside, {}, merit));
  auto &[matrix, vector] = factors;
  matrix.add(inside.front());
  matrix.shared = isSharedMatrix(inside.front().value);
  Source source = sources.of(inside.front().value);
  for (const Term &term : llvm::drop_begin(inside)) {
    Source both = source.with(sources.of(term.value));
    // A vector with a key would make the matrix one for each key.
    bool joins =
        covers(matrix.axes, term.axes) &&
        (matrix.shared ? both.kind == source.kind ||
                             (both.isShared() && isSharedMatrix(term.value))
                       : term.axes.size() == matrix.axes.size());
    (joins ? matrix : vector).add(term);
    source = joins ? both : source;
  }
  if (!covers(matrix.axes, op.getAxes()) ||
      !covers(vector.axes, op.getAxes()) ||
      !covers(llvm::to_vector(llvm::concat<int64_t>(matrix.axes, vector.axes)),
              all))
    return false;

  bool servesAllPositions =
      alongAxis && llvm::none_of(matrix.terms, [&](const Term &term) {
        return varying(term.value);
      });
  int64_t functions =
      sizeOf(kept) + sizeOf(vector.axes) +
      (matrix.shared || servesAllPositions ? 0 : sizeOf(matrix.axes));
  if (sizeOf(all) >= (servesAllPositions ? costs::leastLogSpaceGainOnAxis
                                         : costs::leastLogSpaceGain) *
                         functions)
    return true;
  if (!matrix.shared && matrix.axes.size() == all.size() &&
      vector.axes.size() < all.size() && runsForNodes(op))
    emitRemark(op.getLoc())
        << "each node takes all " << sizeOf(all)
        << " exponentials of this logsumexp: its matrix is not a function of "
           "the weights and one field";
  return false;
}

void LogSum::rewrite(Normalisers &normalisers) {
  double never = startOf(Combiner::LogSumExp);
  auto greatest = [&](Expr value, ArrayRef<int64_t> places) {
    return collapse(Combiner::Max, value, places).apply<StopGradientOp>();
  };
  Exprs odds;
  SmallVector<Term> shifts;
  Expr masked; // 1 where all of a shared matrix's terms are -inf, and else 0.
  for (const Factor &factor : factors) {
    Expr value = sumOf(factor.terms, factor.axes);
    Axes own = keptOf(factor.axes);
    Axes summed = placesOf(op.getAxes(), factor.axes);
    CollapseOp normaliser = factor.shared ? normaliserOf(value) : CollapseOp();
    if (factor.shared &&
        !(normaliser && llvm::equal(normaliser.getAxes(), summed))) {
      Expr top = greatest(value, summed);
      masked = spread(zeroUnless(top == never, like(top, 1)), own, kept);
    }
    if (normaliser) {
      odds.emplace_back(builder, softmaxOf(normaliser, normalisers));
      continue;
    }
    // With one shift for all, sums along either axis use the same factor.
    if (factor.shared) {
      own.clear();
      summed = otherAxes(factor.axes.size(), {});
    }
    Expr top = greatest(value, summed);
    odds.push_back(
        (value - spread(top, own, factor.axes)).apply<math::ExpOp>());
    shifts.push_back({top, own, false});
  }
  std::string spec = lettersOf(factors[0].axes) + "," +
                     lettersOf(factors[1].axes) + "->" + lettersOf(kept);
  Expr sums(builder,
            ContractOp::create(builder, op.getType(), spec, odds[0], odds[1]));
  if (masked)
    sums = sums + masked;
  // A term of -inf outside stops the gradient, which the exact path sees to.
  Expr tested = outside.empty() ? sums : sums + sumOf(outside, kept) * 0;
  Expr doubts = select(tested >= leastSumOf(op.getType()), like(tested, 0),
                       like(tested, 1));
  Expr trusted =
      collapse(Combiner::Sum, doubts, otherAxes(kept.size(), {})) == 0;

  auto branch = scf::IfOp::create(builder, op.getType(), trusted,
                                  /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  shifts.append(outside);
  Expr result = sums.apply<math::LogOp>() + sumOf(shifts, kept);
  if (masked)
    result = select(masked > 0, like(result, never), result);
  scf::YieldOp::create(builder, Value(result));

  builder.setInsertionPointToStart(branch.elseBlock());
  IRMapping copies;
  for (Operation *joint : joints)
    builder.clone(*joint, copies);
  scf::YieldOp::create(builder, builder.clone(*op, copies)->getResults());
  op->replaceAllUsesWith(branch);
  op.erase();
}

/// If a reshape only joins the axes that are then summed, sums over those.
static void sumBeforeJoining(CollapseOp op) {
  auto reshape = op.getInput().getDefiningOp<ReshapeOp>();
  if (!reshape || op.getAxes().size() != 1 ||
      !hasBroadcast(reshape.getInput(), 0))
    return;
  ArrayRef<int64_t> apart = shapeOf(reshape.getInput().getType()),
                    joined = shapeOf(reshape.getType());
  int64_t before = op.getAxes().front(),
          after = std::ssize(joined) - before - 1;
  if (apart.size() < joined.size() ||
      apart.take_front(before) != joined.take_front(before) ||
      apart.take_back(after) != joined.take_back(after))
    return;
  op.setAxes(llvm::to_vector(llvm::seq(before, std::ssize(apart) - after)));
  op.getInputMutable().assign(reshape.getInput());
}

void FactorLogSums::runOnOperation() {
  for (CaseOp rowCase : casesOf(getOperation())) {
    SmallVector<CollapseOp> found;
    rowCase.walk([&](CollapseOp op) {
      if (op.getCombiner() != Combiner::LogSumExp)
        return;
      sumBeforeJoining(op);
      if (hasBroadcast(op.getInput(), 0))
        found.push_back(op);
    });
    Normalisers normalisers;
    for (CollapseOp op : found) {
      Sources sources(rowCase);
      if (sources.of(op.getResult()).isShared())
        continue;
      auto program = rowCase->getParentOfType<ProgramOp>();
      if (LogSum sum(op, sources);
          sum.plan(hasAxis(program) ? Varying(program) : Varying()))
        sum.rewrite(normalisers);
    }
    for (auto [normaliser, equal] : normalisers)
      normaliser->getResult(0).replaceAllUsesWith(equal);
  }
}

} // namespace espalier::tree
