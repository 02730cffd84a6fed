// The sum of the shares of an adjoint.

#include "Shares.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include <map>
#include <set>

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {

Expr Share::orZero() const {
  return !reached || zeroOtherwise ? value : zeroUnless(reached, value);
}

static Expr plus(Expr sum, Expr term) { return sum ? sum + term : term; }

/// Joins shares of ranges of one axis. The parts of a `split` come out as one
/// concatenation, with no padding and no addition.
static Expr joinRanges(ArrayRef<Share> shares, Type type, int64_t axis) {
  auto endOf = [&](const Share &share) {
    return share.offset + shapeOf(share.value.type())[axis];
  };
  std::set<int64_t> cuts = {shapeOf(type)[axis]};
  for (const Share &share : shares)
    cuts.insert({share.offset, endOf(share)});
  cuts.erase(0);

  Emitter &builder = shares.front().value.builder();
  SmallVector<Value> parts;
  int64_t begin = 0;
  for (int64_t end : cuts) {
    Expr sum;
    for (const Share &share : shares)
      if (share.offset <= begin && end <= endOf(share))
        sum = plus(sum,
                   slice(share.value, axis, begin - share.offset, end - begin));
    parts.push_back(
        sum ? sum : constant(builder, resized(type, axis, end - begin), 0));
    begin = end;
  }
  return {builder, builder.createOrFold<ConcatOp>(type, parts, axis)};
}

Share sumShares(ArrayRef<Share> shares, Type type) {
  auto tests = llvm::map_range(
      shares, [](const Share &share) -> Value { return share.reached; });
  bool together = llvm::all_equal(tests);

  Share total;
  total.zeroOtherwise = !together || llvm::all_of(shares, [](const Share &s) {
    return s.zeroOtherwise;
  });
  if (!llvm::is_contained(tests, Value()))
    for (const Share &share : shares)
      total.reached =
          total.reached ? total.reached | share.reached : share.reached;

  std::map<int64_t, SmallVector<Share>> ranges;
  for (Share share : shares) {
    if (!together)
      share.value = share.orZero();
    if (share.axis < 0)
      total.value = plus(total.value, share.value);
    else
      ranges[share.axis].push_back(share);
  }
  for (const auto &[axis, parts] : ranges)
    total.value = plus(total.value, joinRanges(parts, type, axis));
  return total;
}

} // namespace espalier::autodiff
