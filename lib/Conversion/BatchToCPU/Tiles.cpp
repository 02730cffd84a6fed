// The microkernels: register tiles of a matrix product.
//
// A tile is 6 rows by 2 vectors with 16 registers (AVX2), and 8 by 3 with 32
// (AVX-512, NEON). Smaller ones take what is left.

#include "Tiles.h"

#include "Codegen/Totals.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::cpu {

void forEachBlock(Code &code, int64_t length, int64_t size,
                  function_ref<void(Expr start, int64_t size)> body) {
  code.repeat(length / size, [&](Expr block) { body(block * size, size); });
  if (int64_t rest = length % size)
    body(code.integer(length - rest), rest);
}

Exprs accumulateTile(Code &code, const Machine &machine, int64_t rows,
                     int64_t vectors, Ptr panel, int64_t pitch, Expr depth,
                     function_ref<Ptr(int64_t row, Expr k)> scalarAt,
                     function_ref<void(Expr k)> atEachStep) {
  int64_t lanes = machine.lanes;
  Exprs zeros(rows * vectors, constant(code, lanesOf(machine.real, lanes), 0));
  return code.fold(
      code.integer(0), depth, code.integer(1), zeros, [&](Expr k, Exprs sums) {
        if (atEachStep)
          atEachStep(k);
        Exprs weights;
        for (int64_t v = 0; v < vectors; ++v)
          weights.push_back((panel + k * pitch + v * lanes).load(lanes));
        for (int64_t row = 0; row < rows; ++row) {
          Expr scalar = splat(scalarAt(row, k).load(), lanes);
          for (int64_t v = 0; v < vectors; ++v) {
            Expr &sum = sums[row * vectors + v];
            sum = multiplyAdd(scalar, weights[v], sum);
          }
        }
        return sums;
      });
}

namespace {
/// The arguments of the functions that multiply listed rows by a panel.
struct PanelArguments {
  Ptr list;
  ListedRows input;
  Ptr panel;
  Expr depth;
  ListedRows output;

  Exprs flat() const {
    return {list.address, input.base.address,  input.stride, panel.address,
            depth,        output.base.address, output.stride};
  }
  static PanelArguments of(Code &code, Type real) {
    return {{code.argument(0), code.getI32Type()},
            {{code.argument(1), real}, code.argument(2)},
            {code.argument(3), real},
            code.argument(4),
            {{code.argument(5), real}, code.argument(6)}};
  }
};
} // namespace

/// `ahead` is empty, or an address to prefetch from and the bytes that each
/// step moves it on.
static void multiplyTile(FrameCode &caller, const Machine &machine,
                         int64_t rows, int64_t vectors,
                         const PanelArguments &given, ArrayRef<Expr> ahead) {
  std::string name = llvm::formatv("tile_{0}x{1}{2}", rows, vectors,
                                   ahead.empty() ? "" : "_ahead");
  Exprs arguments = given.flat();
  size_t own = arguments.size();
  llvm::append_range(arguments, ahead);
  caller.callShared(name, arguments, [&](FrameCode &code) {
    auto in = PanelArguments::of(code, machine.real);
    auto rowOf = [&](ListedRows buffer, int64_t row) {
      return buffer.base + in.list.row(code.integer(row)) * buffer.stride;
    };
    auto inputs = llvm::map_to_vector(
        llvm::seq(rows), [&](int64_t row) { return rowOf(in.input, row); });
    Exprs sums = accumulateTile(
        code, machine, rows, vectors, in.panel, vectors * machine.lanes,
        in.depth, [&](int64_t row, Expr k) { return inputs[row] + k; },
        [&](Expr k) {
          if (!ahead.empty())
            (Ptr{code.argument(own), code.getI8Type()} +
             k * code.argument(own + 1))
                .prefetch();
        });
    for (int64_t row = 0; row < rows; ++row) {
      Ptr output = rowOf(in.output, row);
      for (int64_t v = 0; v < vectors; ++v)
        (output + v * machine.lanes).store(sums[row * vectors + v]);
    }
  });
}

void multiplyPanel(FrameCode &caller, const Machine &machine, int64_t vectors,
                   Ptr list, Expr count, ListedRows input, Ptr panel,
                   Expr depth, ListedRows output, bool fetchesNext) {
  Exprs arguments = PanelArguments{list, input, panel, depth, output}.flat();
  arguments.push_back(count);
  caller.callShared(
      "panel_" + std::to_string(vectors) + (fetchesNext ? "_ahead" : ""),
      arguments, [&](FrameCode &code) {
        auto in = PanelArguments::of(code, machine.real);
        Expr total = code.argument(arguments.size() - 1);
        int64_t most = machine.tileRows;
        code.fold(
            code.integer(0), total, code.integer(most), {code.integer(0)},
            [&](Expr, const Exprs &done) {
              // The last two tiles share their rows: a very short
              // one would wait on the latency of its few
              // accumulators.
              Expr left = total - done[0];
              Expr rows = select(left <= most, left,
                                 min((left + 1) >> 1, code.integer(most)));
              PanelArguments tile = in;
              tile.list = in.list + done[0];
              // Each tile fetches its share of the next panel.
              Exprs ahead;
              if (fetchesNext) {
                int64_t width = vectors * machine.lanes;
                Expr elements = in.depth * width;
                ahead = {
                    (in.panel + elements + elements * done[0] / total).address,
                    ceilDiv(rows * (width * machine.realBytes), total)};
              }
              for (int64_t size = most; size > 0; --size)
                code.when(rows == size, [&] {
                  multiplyTile(code, machine, size, vectors, tile, ahead);
                });
              return Exprs{done[0] + rows};
            });
      });
}

/// The first lanes of a vector.
static Expr narrowed(Expr vector, int64_t lanes) {
  if (lanes == 1 || lanes == laneCount(vector))
    return lanes == 1 ? lane(vector, 0) : vector;
  return vector.apply<vector::ShuffleOp>(vector,
                                         llvm::to_vector(llvm::seq(lanes)));
}

void addTile(FrameCode &caller, const Machine &machine, int64_t rows,
             int64_t columns, Ptr lhs, Ptr rhs, Expr depth, Ptr tile,
             Expr stride, Expr toResidues, const std::optional<Strip> &next) {
  std::string name = llvm::formatv("outer_tile_{0}x{1}{2}", rows, columns,
                                   next ? "_packing" : "");
  Exprs arguments = {lhs.address, rhs.address, depth, tile.address, stride};
  if (next)
    arguments.append({next->list.address, next->from.base.address,
                      next->from.stride, next->to.address});
  if (toResidues)
    arguments.push_back(toResidues);
  caller.callShared(name, arguments, [&](FrameCode &code) {
    auto pointer = [&](unsigned i) {
      return Ptr{code.argument(i), machine.real};
    };
    int64_t lanes = machine.lanes, vectors = machine.padded(columns) / lanes;
    auto target = [&](int64_t row) {
      return pointer(3) + code.argument(4) * row;
    };
    int64_t line = abi::alignment / machine.realBytes;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = columns - 1; column >= 0; column -= line)
        (target(row) + column).prefetch();
    Exprs sums = accumulateTile(
        code, machine, rows, vectors, pointer(1), vectors * lanes,
        code.argument(2),
        [&](int64_t row, Expr k) {
          return pointer(0) + k * machine.tileRows + row;
        },
        [&](Expr k) {
          if (!next)
            return;
          Ptr from = pointer(6) +
                     pointer(5).as(code.getI32Type()).row(k) * code.argument(7);
          (pointer(8) + k * machine.tileRows)
              .store(from.load(machine.tileRows));
          (from + line).prefetch();
        });
    auto addSums = [&](Expr distance) {
      for (int64_t row = 0; row < rows; ++row)
        for (int64_t v = 0; v < vectors; ++v)
          addAt(code, tree::Combiner::Sum, target(row) + v * lanes, distance,
                narrowed(sums[row * vectors + v],
                         std::min(lanes, columns - v * lanes)));
      return Exprs();
    };
    if (!toResidues) {
      addSums(Expr());
      return;
    }
    Expr distance = code.argument(arguments.size() - 1);
    code.branch(distance != 0, {}, [&](bool isLong) {
      return addSums(isLong ? distance : Expr());
    });
  });
}

} // namespace espalier::cpu
