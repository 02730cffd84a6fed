// Products and reductions at each position, and sums over a tile's positions.

#include "PositionCode.h"

#include "BatchToCPU/Lanes/Shuffles.h"
#include "Codegen/Totals.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace espalier::cpu {

using tree::Combiner;
using tree::Nest;

/// Cuts an axis into pieces of at most `most`, and if possible of one size.
void PositionCode::forChunks(int64_t size, int64_t most,
                             function_ref<void(Offset, int64_t)> visit) {
  int64_t count = std::min(size, most);
  while (size % count != 0 && 2 * (count - 1) > most)
    --count;
  count = size % count == 0 ? count : most;
  if (size / count == 1)
    visit({}, count);
  else
    code.repeat(size / count,
                [&](Expr i) { inScope([&] { visit({i * count}, count); }); });
  if (size % count != 0)
    visit({{}, size - size % count}, size % count);
}

Expr PositionCode::factorOf(Value operand, const Point &point) {
  if (!blockLoop || varies(operand))
    return element(operand, point, /*wide=*/true);
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPoint(blockLoop);
  Expr scalar;
  withCursor({}, [&] { scalar = element(operand, point); });
  return splat(scalar, cursor.width);
}

/// The terms go in order whatever is unrolled, and the elements advance
/// together, so that none waits for another.
Exprs PositionCode::withTerms(const Nest &nest, ValueRange operands,
                              ArrayRef<Point> points, Exprs totals,
                              bool unrolled, bool masked) {
  // An extreme that ignores NaNs is one instruction. Sums of magnitudes, which
  // other units compute meanwhile, find the NaNs.
  bool watched = unrolled && (nest.combiner == Combiner::Max ||
                              nest.combiner == Combiner::Min);
  SmallVector<std::array<Expr, 2>> watches(points.size());
  Point term;
  auto addTerm = [&](Exprs &sums) {
    for (auto [point, sum, watch] : llvm::zip_equal(points, sums, watches)) {
      Exprs factors;
      for (auto [operand, loops] : llvm::zip_equal(operands, nest.places)) {
        Point own;
        for (size_t loop : loops)
          own.push_back(loop < nest.kept ? point[loop]
                                         : term[loop - nest.kept]);
        Expr factor = factorOf(operand, own);
        factors.push_back(masked ? zeroUnless(activeLanes(), factor) : factor);
      }
      if (Expr x = factors[0]; watched) {
        watch = {watch[1], watch[0] ? watch[0] + magnitude(x) : magnitude(x)};
        sum = sum ? select(nest.combiner == Combiner::Max ? sum > x : sum < x,
                           sum, x)
                  : x;
      } else if (factors.size() == 1)
        sum = sum ? combine(code, nest.combiner, sum, factors[0]) : factors[0];
      else
        sum = sum ? multiplyAdd(factors[0], factors[1], sum)
                  : factors[0] * factors[1];
    }
  };
  std::function<void(Exprs &)> next = [&](Exprs &sums) {
    ArrayRef<int64_t> rest =
        ArrayRef(nest.shape).drop_front(nest.kept + term.size());
    if (rest.empty())
      return addTerm(sums);
    term.emplace_back();
    if (unrolled || rest.front() == 1)
      for (; term.back().constant < rest.front(); ++term.back().constant)
        next(sums);
    else
      sums = code.fold(code.integer(0), code.integer(rest.front()),
                       code.integer(1), sums, [&](Expr counter, Exprs soFar) {
                         term.back().counter = counter;
                         inScope([&] { next(soFar); });
                         return soFar;
                       });
    term.pop_back();
  };
  next(totals);
  for (auto [total, watch] : llvm::zip_equal(totals, watches))
    if (watched) {
      Expr all = watch[0] ? watch[0] + watch[1] : watch[1];
      total = select(all == all, total, all);
    }
  return totals;
}

/// The last of the result's axes that an operand lacks, or else -1. Along it,
/// the elements share what they read of that operand.
static int64_t axisSharing(const Nest &nest, size_t operand) {
  int64_t axis = static_cast<int64_t>(nest.kept) - 1;
  while (axis >= 0 && (nest.shape[axis] == 1 ||
                       llvm::is_contained(nest.places[operand], axis)))
    --axis;
  return axis;
}

/// Leaves a tiny product to the loop of the element-wise op that uses it, whose
/// reads and writes then hide behind its arithmetic.
bool PositionCode::fuseIntoUse(Operation *op) {
  auto product = dyn_cast<tree::ContractOp>(op);
  if (!product || !varies(product) || !product->hasOneUse() ||
      !product->user_begin()->hasTrait<OpTrait::Elementwise>() ||
      product->user_begin()->getBlock() != op->getBlock())
    return false;
  Nest nest = product.getNest();
  // The points of one loop must share what they read of each operand.
  int64_t most = costs::mostUnrolledElements / 4;
  if (nest.numTerms() > most ||
      (nest.kept && nest.shape[nest.kept - 1] > most) ||
      llvm::any_of(op->getOperands(), [&](Value v) { return costOf(v) > 1; }))
    return false;
  lazy[product] = nest.numTerms();
  code.countMultiplyAdds(llvm::product_of(nest.shape));
  return true;
}

void PositionCode::reduce(tree::Reduction op, const Sink &sink) {
  Nest nest = op.getNest();
  if (isa<tree::ContractOp>(op) && sink.to.step)
    code.countMultiplyAdds(llvm::product_of(nest.shape));
  int64_t axis =
      axisSharing(nest, varies(op->getOperand(0)) ? 0 : nest.places.size() - 1);
  if (axis < 0)
    axis = static_cast<int64_t>(nest.kept) - 1;
  SmallVector<int64_t> others(ArrayRef(nest.shape).take_front(nest.kept));
  int64_t size = axis < 0 ? 1 : std::exchange(others[axis], 1);
  int64_t cost = nest.combiner == Combiner::LogSumExp
                     ? 2 * costs::functionInstructions
                     : 1;
  for (Value operand : op->getOperands())
    cost = std::max(cost, (costOf(operand) + 1) / 2);
  int64_t work = nest.numTerms() * cost;

  auto visitChunk = [&](const Point &point, Offset first, int64_t count) {
    SmallVector<Point> points(count, point);
    for (int64_t i = 0; axis >= 0 && i < count; ++i)
      points[i][axis] = {first.counter, first.constant + i};
    bool unrolled = count * work <= costs::mostUnrolledTerms;
    Exprs totals(count);
    if (!unrolled)
      totals.assign(count,
                    constant(code, lanesOf(code.machine.real, cursor.width),
                             tree::startOf(nest.combiner)));
    for (auto [own, total] :
         llvm::zip_equal(points, withTerms(nest, op->getOperands(), points,
                                           totals, unrolled,
                                           /*masked=*/false)))
      put(sink, own, total);
  };
  int64_t registers = code.machine.accumulators(), most = registers / 2;
  // A small matrix stays in registers while the positions pass.
  if (sink.to.step && !llvm::all_of(op->getOperands(), std::ref(varies)) &&
      size * work <= costs::mostUnrolledTerms &&
      size * (nest.numTerms() + 2) <= registers)
    return forPoints(others, 1, [&](const Point &point) {
      forBlocks(/*varying=*/true, [&] {
        llvm::SaveAndRestore hoisting(blockLoop,
                                      code.getBlock()->getParentOp());
        visitChunk(point, {}, size);
      });
    });
  forBlocks(bool(sink.to.step), [&] {
    forPoints(others, costs::mostUnrolledTerms / 2 / (size * work),
              [&](const Point &point) {
                forChunks(size, most, [&](Offset first, int64_t count) {
                  visitChunk(point, first, count);
                });
              });
  });
}

/// A tile of the target stays in registers while the positions pass. An outer
/// product is never stored.
void PositionCode::addOverPositions(Value value, const View &target,
                                    Expr toResidues) {
  ArrayRef<int64_t> shape = tree::shapeOf(value.getType());
  auto product = isPending(value) ? value.getDefiningOp<tree::ContractOp>()
                                  : tree::ContractOp();
  if (!product && isPending(value))
    define(value, keep(value));
  Nest nest = product ? product.getNest()
                      : Nest{llvm::to_vector(shape),
                             shape.size(),
                             Combiner::Sum,
                             {tree::otherAxes(shape.size(), {})}};
  SmallVector<Value> operands = {value};
  if (product) {
    operands = product->getOperands();
    code.countMultiplyAdds(llvm::product_of(nest.shape));
  }
  int64_t last = std::ssize(shape) - 1, across = -1;
  for (size_t i = 0; product && i < operands.size(); ++i)
    if (llvm::is_contained(nest.places[i], last))
      across = std::max(across, axisSharing(nest, i));
  SmallVector<int64_t> others(shape);
  auto take = [&](int64_t axis) {
    return axis < 0 ? 1 : std::exchange(others[axis], 1);
  };
  int64_t columns = take(last), rows = take(across),
          native = code.machine.lanes;
  int64_t mostColumns = costOf(value) > costs::mostRepeatedInTile ? 1 : 4;

  auto addTile = [&](ArrayRef<Point> points, int64_t perRow) {
    // Many sums take one vector at a time, so that they fit the registers.
    int64_t width = points.size() > 4 ? native : lanes;
    Exprs zeros(points.size(),
                constant(code, lanesOf(getElementTypeOrSelf(value), width), 0));
    Exprs sums = foldBlocks(zeros, [&](Exprs soFar) {
      for (int64_t lane = 0; lane < lanes; lane += width)
        withCursor({cursor.block, {{}, lane}, width}, [&] {
          soFar = withTerms(nest, operands, points, soFar, nest.numTerms() <= 4,
                            mask.has_value());
        });
      return soFar;
    });
    int64_t block =
        value.getType().isInteger(1) ? 0 : blockOf(target.base.element);
    int64_t count =
        block && last >= 0 && target.strides[last] == 1 && perRow % block == 0
            ? block
            : 1;
    for (size_t i = 0; i < points.size(); i += count)
      addAt(code, Combiner::Sum,
            addressOf({target.base, target.strides}, points[i]), toResidues,
            count > 1 ? sumsOfLanes(ArrayRef(sums).slice(i, count))
                      : combineLanes(code, Combiner::Sum, sums[i]));
  };
  forPoints(others, 1, [&](const Point &point) {
    forChunks(
        rows, code.machine.accumulators() / 4, [&](Offset top, int64_t height) {
          forChunks(columns, mostColumns, [&](Offset left, int64_t perRow) {
            SmallVector<Point> points(height * perRow, point);
            for (auto [i, own] : llvm::enumerate(points)) {
              auto number = static_cast<int64_t>(i);
              if (across >= 0)
                own[across] = {top.counter, top.constant + number / perRow};
              if (last >= 0)
                own[last] = {left.counter, left.constant + number % perRow};
            }
            addTile(points, perRow);
          });
        });
  });
}

} // namespace espalier::cpu
