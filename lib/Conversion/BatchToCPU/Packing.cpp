// Copies weights into the panels that products read.
//
// The backward pass has a transposed copy.

#include "Codegen/Families.h"
#include "Steps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::cpu {

/// Transposes a square of vectors, by swapping ever smaller blocks across its
/// diagonal.
static void transpose(Exprs &rows) {
  int64_t n = std::ssize(rows);
  for (int64_t block = n / 2; block > 0; block /= 2)
    for (int64_t i = 0; i < n; ++i) {
      if (i & block)
        continue;
      SmallVector<int64_t> low, high;
      for (int64_t j = 0; j < n; ++j) {
        low.push_back(j & block ? n + j - block : j);
        high.push_back(j & block ? n + j : j + block);
      }
      Expr a = rows[i], b = rows[i + block];
      rows[i] = a.apply<vector::ShuffleOp>(b, low);
      rows[i + block] = a.apply<vector::ShuffleOp>(b, high);
    }
}

namespace {
/// One matrix, row-major and packed.
struct Packer {
  FrameCode &code;
  const PackedWeight &weight;
  Ptr source, packed;

  /// Where a vector of outputs, from `output` on, goes for the first input; and
  /// how much further it goes for each next input.
  std::pair<Ptr, Expr> placeOf(Expr output) const {
    int64_t width = code.machine.panelWidth();
    Expr panel = output / code.integer(width) * width;
    return {
        packed + panel * weight.inputs + (output - panel),
        min(code.machine.padded(weight.outputs) - panel, code.integer(width))};
  }

  /// The source has a row for each input.
  void copyInput(Expr input) const {
    int64_t lanes = code.machine.lanes, rest = weight.outputs % lanes;
    auto copy = [&](Expr output, int64_t count) {
      auto [place, pitch] = placeOf(output);
      (place + input * pitch)
          .store((source + input * weight.source.pitch + output).load(count));
    };
    code.repeat(weight.outputs / lanes,
                [&](Expr v) { copy(v * lanes, lanes); });
    if (rest)
      copy(code.integer(weight.outputs - rest), rest);
  }

  /// The source has a row for each output. Padding lanes repeat the last: their
  /// products land in the padding of the output, which nothing reads.
  void transposeOutputs(Expr first) const {
    int64_t lanes = code.machine.lanes;
    auto [place, pitch] = placeOf(first);
    auto gather = [&](Expr input, int64_t count) {
      return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
        Expr output = min(first + i, code.integer(weight.outputs - 1));
        return (source + output * weight.source.pitch + input).load(count);
      });
    };
    if (weight.inputs < lanes)
      return code.repeat(weight.inputs, [&](Expr input) {
        (place + input * pitch).store(fromLanes(gather(input, 1)));
      });
    code.repeat(code.machine.padded(weight.inputs) / lanes, [&](Expr block) {
      // The last block overlaps the one before.
      Expr input = min(block * lanes, code.integer(weight.inputs - lanes));
      Exprs square = gather(input, lanes);
      transpose(square);
      for (int64_t i = 0; i < lanes; ++i)
        (place + (input + i) * pitch).store(square[i]);
    });
  }
};
} // namespace

void emitPacking(FrameCode &caller, Value derived) {
  const Machine &machine = caller.machine;
  ArrayRef<PackedWeight> weights = caller.workspace.packedWeights();
  for (const PackedWeight &weight : weights) {
    if (caller.workspace.bufferOf(weight.parameter) != derived)
      continue;
    // Each has a function, so that weights of one shape can share theirs.
    FrameCode code(caller.workspace, caller.getLoc(),
                   "pack_weight_" + std::to_string(&weight - weights.data()),
                   FrameCode::Kind::Step);
    caller.call(code.function(),
                {caller.frame(), caller.argument(1), caller.argument(2)});
    Expr part = code.argument(1), parts = code.argument(2);
    // Threads divide the weight's rows as the optimiser did, so each finds its
    // rows in its own cache.
    int64_t outputs = machine.padded(weight.outputs);
    int64_t each = weight.transposed ? weight.inputs : outputs / machine.lanes;
    // A family's members follow each other.
    Family family(code.workspace, weight.parameter);
    Expr total =
        (weight.count < 0 ? code.rowCount(batch::bufferTypeOf(derived).getRow())
                          : code.integer(weight.count *
                                         std::max<int64_t>(family.size(), 1))) *
        each;
    auto sourceOf = [&](Expr matrix) {
      if (!family.size())
        return code.parameter(weight.parameter, /*held=*/false) +
               matrix * weight.source.stride;
      Expr values =
          family.load(code, quotient(matrix, weight.count),
                      ESPALIER_FRAME(parameters), sizeof(abi::Parameter),
                      offsetof(abi::Parameter, values), code.pointerType());
      return Ptr{values, machine.real} +
             remainder(matrix, weight.count) * weight.source.stride;
    };
    code.loop(part * total / parts, (part + 1) * total / parts, [&](Expr unit) {
      Expr matrix = unit / code.integer(each), within = unit - matrix * each;
      Packer packer{code, weight, sourceOf(matrix) + weight.source.start,
                    code.panelsOf(weight) + matrix * (weight.inputs * outputs)};
      if (weight.transposed)
        packer.copyInput(within);
      else
        packer.transposeOutputs(within * machine.lanes);
    });
  }
}

} // namespace espalier::cpu
