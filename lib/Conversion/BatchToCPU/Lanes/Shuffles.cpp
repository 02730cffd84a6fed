// Between a vector for each element and a short vector for each lane.

#include "Shuffles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::cpu {

using namespace codegen;

int64_t blockOf(Type element) { return 128 / element.getIntOrFloatBitWidth(); }

static Expr pick(Expr a, Expr b, int64_t begin, int64_t count) {
  return a.apply<vector::ShuffleOp>(
      b, llvm::to_vector(llvm::seq(begin, begin + count)));
}

Expr partOf(Expr vector, int64_t begin, int64_t count) {
  return pick(vector, vector, begin, count);
}

Expr joined(ArrayRef<Expr> parts) {
  if (parts.size() == 1)
    return parts.front();
  Expr low = joined(parts.take_front(parts.size() / 2)),
       high = joined(parts.drop_front(parts.size() / 2));
  return pick(low, high, 0, 2 * laneCount(low));
}

/// Within each block, takes the low or the high half of a and of b in turns.
static Expr interleaved(Expr a, Expr b, bool high) {
  int64_t lanes = laneCount(a), block = blockOf(getElementTypeOrSelf(a.type()));
  SmallVector<int64_t> sources;
  for (int64_t i = 0; i < lanes; ++i)
    sources.push_back(i % 2 * lanes + i / block * block + i % block / 2 +
                      (high ? block / 2 : 0));
  return a.apply<vector::ShuffleOp>(b, sources);
}

/// Transposes each square that the vectors' blocks at one place make.
static Exprs transposed(Exprs vectors) {
  size_t half = vectors.size() / 2;
  for (size_t round = half; round > 0; round /= 2) {
    Exprs next;
    for (size_t i = 0; i < half; ++i)
      for (bool high : {false, true})
        next.push_back(interleaved(vectors[i], vectors[i + half], high));
    vectors = std::move(next);
  }
  return vectors;
}

Exprs toElements(ArrayRef<Expr> byLane) {
  Expr first = byLane.front();
  // Processors have no cheap way to insert a bit.
  if (first.type().isInteger(1))
    return {fromLanes(llvm::map_to_vector(byLane, [](Expr bit) {
              return bit.convert<arith::ExtUIOp>(bit.builder().getI32Type());
            })) != 0};
  int64_t block = laneCount(first);
  if (block == 1)
    return {fromLanes(byLane)};
  Exprs vectors;
  for (int64_t row = 0; row < block; ++row) {
    Exprs parts;
    for (int64_t i = row; i < std::ssize(byLane); i += block)
      parts.push_back(byLane[i]);
    vectors.push_back(joined(parts));
  }
  return transposed(vectors);
}

Exprs toElements(Expr inTurn, int64_t elements) {
  Exprs found;
  for (int64_t first = 0; first < elements; ++first) {
    SmallVector<int64_t> sources;
    for (int64_t i = first; i < laneCount(inTurn); i += elements)
      sources.push_back(i);
    found.push_back(inTurn.apply<vector::ShuffleOp>(inTurn, sources));
  }
  return found;
}

Exprs toLanes(ArrayRef<Expr> byElement) {
  int64_t block = std::ssize(byElement);
  Exprs vectors = transposed(Exprs(byElement)), byLane;
  for (int64_t i = 0; i < laneCount(vectors.front()); ++i) {
    Expr vector = vectors[i % block];
    byLane.push_back(block == 1 ? lane(vector, i)
                                : partOf(vector, i / block * block, block));
  }
  return byLane;
}

Expr sumsOfLanes(ArrayRef<Expr> byElement) {
  Exprs sums(byElement);
  for (size_t half = sums.size() / 2; half > 0; half /= 2)
    for (size_t i = 0; i < half; ++i)
      sums[i] = interleaved(sums[i], sums[i + half], false) +
                interleaved(sums[i], sums[i + half], true);
  Expr sum = sums.front();
  for (int64_t n = laneCount(sum) / 2; n >= std::ssize(byElement); n /= 2)
    sum = partOf(sum, 0, n) + partOf(sum, n, n);
  return sum;
}

} // namespace espalier::cpu
