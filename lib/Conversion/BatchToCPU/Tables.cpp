// Products with matrices that are too many to count through, or to pack.
//
// A batch uses few of a table's matrices, each for a few rows at a time. So
// rows are grouped by hashing, and tiles read a matrix where it lies. They also
// serve a matrix with too few outputs to fill a panel.

#include "Tables.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::cpu {

//===----------------------------------------------------------------------===//
// Grouping
//===----------------------------------------------------------------------===//

static Exprs loopWhile(Code &code, ArrayRef<Expr> start,
                       function_ref<Expr(const Exprs &)> test,
                       function_ref<Exprs(const Exprs &)> step) {
  SmallVector<Value> values = valuesOf(start);
  auto wrapAll = [&](ValueRange range) {
    return llvm::map_to_vector(range, [&](Value v) { return code.wrap(v); });
  };
  auto loop = scf::WhileOp::create(code, ValueRange(values).getTypes(), values,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(code);
  code.setInsertionPointToStart(loop.getBeforeBody());
  scf::ConditionOp::create(code, test(wrapAll(loop.getBeforeArguments())),
                           loop.getBeforeArguments());
  code.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(code, valuesOf(step(wrapAll(loop.getAfterArguments()))));
  return wrapAll(loop.getResults());
}

Expr forEachChosenMatrix(FrameCode &code, Value choice, Value buffer,
                         MatrixVisitor body) {
  Type domain = batch::bufferTypeOf(buffer).getRow();
  int64_t vectors = batch::vectorsOf(buffer);
  FrameCode::Rows own = code.rowsOf(domain);
  Expr begin = own.begin, end = own.end;
  // Each slot of an open hash table leads to the first row of one matrix, and
  // each row to the next, all by their places in the range. -1 is none.
  Expr rows = end - begin, numSlots = rows * 2;
  Ptr slots = code.buffer(code.workspace.rowList(domain, vectors + 3),
                          code.getI32Type());
  Ptr next = slots + numSlots, list = next + rows;
  auto matrixOf = [&](Expr row) {
    return code.rowOf(choice, own.at(row)).load();
  };

  code.loop(code.integer(0), numSlots,
            [&](Expr slot) { slots.setRow(slot, code.integer(-1)); });
  code.loop(code.integer(0), rows, [&](Expr i) {
    Expr row = end - 1 - i, matrix = matrixOf(row);
    code.when(matrix >= 0, [&] {
      Expr home = (((matrix * 0x9e3779b1) & 0xffffffff) * numSlots) >> 32;
      Expr slot = loopWhile(
          code, home,
          [&](const Exprs &at) {
            Expr other = slots.row(at[0]);
            return matrixOf(select(other < 0, row, other)) != matrix;
          },
          [&](const Exprs &at) {
            return Exprs{zeroUnless(at[0] + 1 < numSlots, at[0] + 1)};
          })[0];
      next.setRow(row - begin, slots.row(slot));
      slots.setRow(slot, row);
    });
  });

  auto listFrom = [&](Expr first) {
    return loopWhile(
        code, {first, code.integer(0)},
        [](const Exprs &at) { return at[0] >= 0; },
        [&](const Exprs &at) {
          code.repeat(vectors, [&](Expr v) {
            list.setRow(at[1] + v, own.at(at[0]) * vectors + v);
          });
          return Exprs{next.row(at[0] - begin), at[1] + vectors};
        })[1];
  };
  return code.fold(code.integer(0), numSlots, code.integer(1),
                   {code.integer(0)}, [&](Expr slot, const Exprs &listed) {
                     Expr first = slots.row(slot), count = listFrom(first);
                     code.when(count > 0,
                               [&] { body(matrixOf(first), list, count); });
                     return Exprs{listed[0] + count};
                   })[0];
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

/// A tile is up to 3 rows by 4 accumulators, which with one operand's registers
/// makes 16. A lone row has twice as many, to hide their latency.
static constexpr int64_t mostRows = 3;
static int64_t accumulatorsFor(size_t rows) { return rows == 1 ? 8 : 4; }

/// A value with zeros in further lanes.
static Expr widened(Expr value, int64_t lanes) {
  int64_t count = laneCount(value);
  if (count == 1) {
    Exprs scalars(lanes, like(value, 0));
    scalars.front() = value;
    return fromLanes(scalars);
  }
  if (count == lanes)
    return value;
  return value.apply<vector::ShuffleOp>(
      like(value, 0), llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
        return std::min(i, count);
      }));
}

/// The sum of each vector's lanes, side by side in as few vectors as hold them.
/// Their number is a power of two, and does not change how a sum rounds.
static Exprs sumEach(Exprs vectors) {
  for (int64_t half = laneCount(vectors.front()) / 2; half > 0; half /= 2) {
    size_t joined = std::min<size_t>(vectors.size(), 2);
    SmallVector<int64_t> low, high;
    for (int64_t i = 0; std::cmp_less(i, joined * laneCount(vectors.front()));
         ++i)
      (i & half ? high : low).push_back(i);
    Exprs halved;
    for (size_t i = 0; i < vectors.size(); i += joined) {
      Expr a = vectors[i], b = vectors[i + joined - 1];
      Expr lower = a.apply<vector::ShuffleOp>(b, low);
      halved.push_back(lower + a.apply<vector::ShuffleOp>(b, high));
    }
    vectors = halved;
  }
  return vectors;
}

namespace {
/// Some rows, each with its input and its output, times one matrix.
struct Tile {
  FrameCode &code;
  const PlainMatrix &matrix;
  SmallVector<Ptr> inputs, outputs;

  /// The matrix has a row for each input, whose multiples are summed.
  void addRows(Expr first, int64_t count) const {
    int64_t lanes = code.machine.lanes;
    SmallVector<int64_t> widths;
    for (int64_t done = 0; done < count; done += lanes)
      widths.push_back(std::min(lanes, count - done));
    Exprs zeros;
    for (int64_t width : widths)
      zeros.append(inputs.size(),
                   constant(code, lanesOf(code.machine.real, width), 0));
    Exprs totals =
        code.fold(code.integer(0), code.integer(matrix.inputs), code.integer(1),
                  zeros, [&](Expr k, Exprs sums) {
                    Ptr weights = matrix.start + k * matrix.pitch + first;
                    for (Expr *sum = sums.begin(); int64_t width : widths) {
                      Expr weight = weights.load(width);
                      for (Ptr input : inputs) {
                        *sum = multiplyAdd(splat((input + k).load(), width),
                                           weight, *sum);
                        ++sum;
                      }
                      weights = weights + width;
                    }
                    return sums;
                  });
    const Expr *total = totals.begin();
    for (int64_t done = 0; done < count; done += lanes)
      for (Ptr output : outputs)
        (output + first + done).store(*total++);
  }

  /// The matrix has a row for each output, whose dot products are taken.
  void takeDots(Expr first, int64_t count) const {
    int64_t lanes = code.machine.lanes, rest = matrix.inputs % lanes;
    auto addTerms = [&](Expr k, int64_t width, Exprs sums) {
      Exprs xs = llvm::map_to_vector(inputs, [&](Ptr input) {
        return widened((input + k).load(width), lanes);
      });
      Ptr weights = matrix.start + first * matrix.pitch + k;
      for (int64_t i = 0; i < count; ++i) {
        Expr weight = widened((weights + i * matrix.pitch).load(width), lanes);
        for (auto [row, x] : llvm::enumerate(xs)) {
          Expr &sum = sums[row * count + i];
          sum = multiplyAdd(x, weight, sum);
        }
      }
      return sums;
    };
    Expr whole = code.integer(matrix.inputs - rest);
    Exprs totals = code.fold(
        code.integer(0), whole, code.integer(lanes),
        Exprs(inputs.size() * count,
              constant(code, lanesOf(code.machine.real, lanes), 0)),
        [&](Expr k, const Exprs &sums) { return addTerms(k, lanes, sums); });
    if (rest)
      totals = addTerms(whole, rest, totals);
    for (auto [row, output] : llvm::enumerate(outputs))
      for (int64_t done = 0;
           Expr dots :
           sumEach(Exprs(ArrayRef(totals).slice(row * count, count)))) {
        (output + first + done).store(dots);
        done += lanes;
      }
  }

  void multiply() const {
    int64_t most = accumulatorsFor(inputs.size()) *
                   (matrix.transposed ? code.machine.lanes : 1);
    auto part = [&](Expr first, int64_t count) {
      matrix.transposed ? addRows(first, count) : takeDots(first, count);
    };
    code.repeat(matrix.outputs / most, [&](Expr i) { part(i * most, most); });
    for (int64_t rest = matrix.outputs % most; rest > 0;) {
      auto count = matrix.transposed
                       ? rest
                       : static_cast<int64_t>(llvm::bit_floor<uint64_t>(rest));
      part(code.integer(matrix.outputs - rest), count);
      rest -= count;
    }
  }
};
} // namespace

void multiplyInPlace(FrameCode &code, const PlainMatrix &matrix, Ptr list,
                     Expr count, ListedRows input, ListedRows output) {
  code.loop(code.integer(0), count, code.integer(mostRows), [&](Expr first) {
    Expr rows = min(count - first, code.integer(mostRows));
    for (int64_t size = mostRows; size > 0; --size)
      code.when(rows == size, [&] {
        Tile tile{code, matrix};
        for (int64_t i = 0; i < size; ++i) {
          Expr row = list.row(first + i);
          tile.inputs.push_back(input.base + row * input.stride);
          tile.outputs.push_back(output.base + row * output.stride);
        }
        tile.multiply();
      });
  });
}

} // namespace espalier::cpu
