// The sum of the contributions to an adjoint.

#include "Contributions.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include <map>
#include <set>

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {

Expr Contribution::orZero() const {
  return !reached || zeroOtherwise ? value : zeroUnless(reached, value);
}

static Expr plus(Expr sum, Expr term) { return sum ? sum + term : term; }

/// Joins contributions to ranges of one axis. The parts of a `split` come out
/// as one concatenation, with no padding and no addition.
static Expr joinRanges(ArrayRef<Contribution> contributions, Type type,
                       int64_t axis) {
  auto endOf = [&](const Contribution &contribution) {
    return contribution.offset + shapeOf(contribution.value.type())[axis];
  };
  std::set<int64_t> cuts = {shapeOf(type)[axis]};
  for (const Contribution &contribution : contributions)
    cuts.insert({contribution.offset, endOf(contribution)});
  cuts.erase(0);

  Emitter &builder = contributions.front().value.builder();
  SmallVector<Value> parts;
  int64_t begin = 0;
  for (int64_t end : cuts) {
    Expr sum;
    for (const Contribution &contribution : contributions)
      if (contribution.offset <= begin && end <= endOf(contribution))
        sum = plus(sum, slice(contribution.value, axis,
                              begin - contribution.offset, end - begin));
    parts.push_back(
        sum ? sum : constant(builder, resized(type, axis, end - begin), 0));
    begin = end;
  }
  return {builder, builder.createOrFold<ConcatOp>(type, parts, axis)};
}

Contribution sumOf(ArrayRef<Contribution> contributions, Type type) {
  auto tests = llvm::map_range(contributions,
                               [](const Contribution &contribution) -> Value {
                                 return contribution.reached;
                               });
  bool together = llvm::all_equal(tests);

  Contribution total;
  total.zeroOtherwise =
      !together || llvm::all_of(contributions, [](const Contribution &s) {
        return s.zeroOtherwise;
      });
  if (!llvm::is_contained(tests, Value()))
    for (const Contribution &contribution : contributions)
      total.reached = total.reached ? total.reached | contribution.reached
                                    : contribution.reached;

  std::map<int64_t, SmallVector<Contribution>> ranges;
  for (Contribution contribution : contributions) {
    if (!together)
      contribution.value = contribution.orZero();
    if (contribution.axis < 0)
      total.value = plus(total.value, contribution.value);
    else
      ranges[contribution.axis].push_back(contribution);
  }
  for (const auto &[axis, parts] : ranges)
    total.value = plus(total.value, joinRanges(parts, type, axis));
  return total;
}

} // namespace espalier::autodiff
