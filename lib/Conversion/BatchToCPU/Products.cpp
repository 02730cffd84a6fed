// Matrix steps: the loops around the microkernels.

#include "Codegen/Families.h"
#include "Codegen/Totals.h"
#include "Steps.h"
#include "Tables.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Keyed.h"

using namespace mlir;

namespace espalier::cpu {

static Value storeOf(const Workspace &workspace, batch::ProductOp op) {
  return workspace.bufferOf(workspace.parameterOf(op.getParameterAttr()));
}

static Value storeOf(const Workspace &, batch::OuterSumOp op) {
  return op.getGradient();
}

/// The keys that a step's matrices belong to, if they are few enough to count
/// through for each range.
template <typename Op>
static tree::KeyType fewKeysOf(const Workspace &workspace, Op op) {
  Value store = storeOf(workspace, op);
  auto keys = store
                  ? dyn_cast<tree::KeyType>(batch::bufferTypeOf(store).getRow())
                  : tree::KeyType();
  int64_t most = keys ? tree::countKeys(op, keys.getDatum()) : 0;
  return most > 0 && most <= costs::usualMatrices ? keys : tree::KeyType();
}

/// Lists the vectors of a buffer that use each matrix, by a counting sort, and
/// visits each list that is not empty. Returns the number listed.
template <typename Op>
static Expr forEachMatrix(FrameCode &code, Op op, Value buffer,
                          MatrixVisitor body) {
  tree::KeyType keys = fewKeysOf(code.workspace, op);
  if (static_cast<int64_t>(op.getCount()) < 0 && !keys)
    return forEachChosenMatrix(code, op.getChoice(), buffer, body);
  Type domain = batch::bufferTypeOf(buffer).getRow();
  int64_t vectors = batch::vectorsOf(buffer);
  FrameCode::Rows rows = code.rowsOf(domain);
  Expr begin = rows.begin, end = rows.end;
  Ptr list =
      code.buffer(code.workspace.rowList(domain, vectors), code.getI32Type());
  if (!op.getChoice()) {
    Expr first = begin * vectors, count = (end - begin) * vectors;
    if (rows.list && vectors == 1)
      list = *rows.list + first;
    else
      code.loop(code.integer(0), count, [&](Expr i) {
        Expr vector = first + i;
        list.setRow(i, rows.list
                           ? rows.at(quotient(vector, vectors)) * vectors +
                                 remainder(vector, vectors)
                           : vector);
      });
    code.when(count > 0, [&] { body(code.integer(0), list, count); });
    return count;
  }

  // A node that lacks the field has the first key, even if there is none.
  auto fixed = static_cast<int64_t>(op.getCount());
  Expr count =
      keys ? max(code.rowCount(keys), code.integer(1)) : code.integer(fixed);
  Ptr next =
      keys ? code.buffer(code.workspace.rowList(keys, 2), code.getI32Type())
           : code.scratch(code.getI32Type(), fixed + 1);
  auto forEachChoice = [&](function_ref<void(Expr row, Expr matrix)> visit) {
    code.loop(begin, end, [&](Expr place) {
      Expr row = rows.at(place);
      Expr matrix = code.rowOf(op.getChoice(), row).load();
      code.when(matrix >= 0, [&] {
        code.repeat(vectors, [&](Expr v) { visit(row * vectors + v, matrix); });
      });
    });
  };
  code.clear(next, (count + 1) * 4);
  forEachChoice([&](Expr, Expr m) { next.setRow(m + 1, next.row(m + 1) + 1); });
  code.loop(code.integer(0), count,
            [&](Expr m) { next.setRow(m + 1, next.row(m + 1) + next.row(m)); });
  forEachChoice([&](Expr row, Expr m) {
    Expr place = next.row(m);
    list.setRow(place, row);
    next.setRow(m, place + 1);
  });
  code.fold(code.integer(0), count, code.integer(1), {code.integer(0)},
            [&](Expr m, const Exprs &first) {
              Expr last = next.row(m);
              code.when(first[0] < last,
                        [&] { body(m, list + first[0], last - first[0]); });
              return Exprs{last};
            });
  return next.row(count);
}

static ListedRows rowsOf(FrameCode &code, Value buffer) {
  return {code.rowOf(buffer, code.integer(0)),
          code.rowBytes(buffer) /
              (code.machine.realBytes * batch::vectorsOf(buffer))};
}

/// The elements in a row of a table; 0 for any other parameter.
static int64_t rowSizeOf(const Workspace &workspace, int parameter) {
  const std::vector<ParameterDecl> &all = workspace.schema.parameters;
  if (parameter >= std::ssize(all) || all[parameter].tableVocabulary < 0)
    return 0;
  return llvm::product_of(ArrayRef(all[parameter].shape).drop_front());
}

/// The row of a table that holds one of its matrices, and where in that row.
static std::pair<Expr, Expr> locate(Expr matrix, batch::Matrices place,
                                    int64_t rowSize) {
  int64_t each = rowSize / place.stride;
  return {quotient(matrix, each),
          remainder(matrix, each) * place.stride + place.start};
}

/// A product that reads a parameter's matrices where they lie.
static Expr emitProductInPlace(FrameCode &code, batch::ProductOp op,
                               int parameter) {
  batch::Matrices place = batch::matricesOf(op);
  int64_t rowSize = rowSizeOf(code.workspace, parameter);
  int64_t inputs = batch::widthOf(op.getInput());
  int64_t outputs = batch::widthOf(op.getOutput());
  auto offsetOf = [&](Expr matrix) {
    if (!rowSize)
      return matrix * place.stride + place.start;
    auto [row, within] = locate(matrix, place, rowSize);
    return inBounds(row, code.tableRows(parameter)) * rowSize + within;
  };
  Expr rows = forEachMatrix(
      code, op, op.getInput(), [&](Expr matrix, Ptr list, Expr count) {
        Ptr start =
            code.parameter(parameter, /*held=*/false) + offsetOf(matrix);
        multiplyInPlace(
            code, {start, inputs, outputs, place.pitch, op.getTransposed()},
            list, count, rowsOf(code, op.getInput()),
            rowsOf(code, op.getOutput()));
      });
  return rows * (inputs * outputs);
}

/// Whether a product, such as a classifier's, has so few outputs that a panel
/// would be mostly padding, and dot products are quicker.
static bool isFewDots(batch::ProductOp op) {
  int64_t outputs = batch::widthOf(op.getOutput());
  return !op.getTransposed() && static_cast<int64_t>(op.getCount()) > 0 &&
         outputs <= costs::mostDots &&
         batch::widthOf(op.getInput()) >= costs::leastInputsPerDot * outputs;
}

Expr emitProduct(FrameCode &code, batch::ProductOp op) {
  int parameter = code.workspace.parameterOf(op.getParameterAttr());
  Family family(code.workspace, parameter);
  if (rowSizeOf(code.workspace, parameter) || (isFewDots(op) && !family.size()))
    return emitProductInPlace(code, op, parameter);
  const Machine &machine = code.machine;
  PackedWeight weight = code.workspace.packedFor(op);
  int64_t outputs = machine.padded(weight.outputs);
  bool isFar = weight.inputs * outputs * machine.realBytes >=
               costs::prefetchedWeightBytes;
  ListedRows input = rowsOf(code, op.getInput());
  ListedRows output = rowsOf(code, op.getOutput());
  Ptr packed = code.panelsOf(weight);
  if (family.size())
    packed = packed +
             family.placeIn(code) * (weight.count * outputs * weight.inputs);
  Expr rows = forEachMatrix(
      code, op, op.getInput(), [&](Expr matrix, Ptr list, Expr count) {
        // A panel stays in the nearest cache while all the rows pass
        // it.
        forEachBlock(code, outputs, machine.panelWidth(),
                     [&](Expr start, int64_t width) {
                       multiplyPanel(
                           code, machine, width / machine.lanes, list, count,
                           input,
                           packed + (matrix * outputs + start) * weight.inputs,
                           code.integer(weight.inputs),
                           {output.base + start, output.stride}, isFar);
                     });
      });
  return rows * (weight.inputs * weight.outputs);
}

/// Copies the first `width` columns of the listed rows to whole vectors in
/// panels, of which the last may be narrower.
static void packPanels(Code &code, const Machine &machine, ListedRows from,
                       Ptr list, Expr count, int64_t width, Ptr to) {
  code.loop(code.integer(0), count, [&](Expr i) {
    Ptr row = from.base + list.row(i) * from.stride;
    forEachBlock(code, machine.padded(width), machine.panelWidth(),
                 [&](Expr column, int64_t n) {
                   for (int64_t done = 0; done < n; done += machine.lanes)
                     (to + column * count + i * n + done)
                         .store((row + column + done).load(machine.lanes));
                 });
  });
}

namespace {
/// How an outer sum cuts up its work. It passes over the whole gradient for
/// each `depth` rows of its factors.
struct OuterBlocks {
  OuterBlocks(const Machine &machine, int64_t allRows, int64_t allColumns)
      : height(allRows), width(allColumns) {
    static_assert(costs::leastFactorRows >= 2 * abi::fewestTermsOfTile);
    int64_t elements = costs::packedFactorBytes / machine.realBytes;
    depth = std::min(elements / machine.padded(width), abi::mostTermsOfTile);
    if (depth >= costs::leastFactorRows)
      return;
    depth = abi::mostTermsOfTile;
    width = elements / depth / machine.panelWidth() * machine.panelWidth();
    height = std::min(height, costs::keptFactorTiles * machine.tileRows);
    keepsLhs = true;
  }

  int64_t height, width, depth;
  /// Whether the packed left factor lasts from block to block of columns.
  bool keepsLhs = false;
};
} // namespace

Expr emitOuterSum(FrameCode &code, batch::OuterSumOp op) {
  const Machine &machine = code.machine;
  int64_t height = batch::widthOf(op.getLhs()),
          width = batch::widthOf(op.getRhs());
  OuterBlocks blocks(machine, height, width);
  Ptr packedLhs = code.scratch(
      machine.real,
      blocks.depth * (blocks.keepsLhs * blocks.height + 2 * machine.tileRows));
  Ptr packedRhs =
      code.scratch(machine.real, blocks.depth * machine.padded(blocks.width));
  ListedRows lhs = rowsOf(code, op.getLhs()), rhs = rowsOf(code, op.getRhs());
  auto gradient = op.getGradient().getDefiningOp<batch::GradientOp>();
  batch::Matrices place = batch::matricesOf(op);
  auto sumOf = [&](Expr matrix) {
    Value buffer = op.getGradient();
    if (isa<tree::KeyType>(batch::bufferTypeOf(buffer).getRow()))
      return code.rowOf(buffer, matrix) + place.start;
    Expr offset = matrix * place.stride + place.start;
    if (!gradient)
      return code.rowOf(buffer, code.integer(0)) + offset;
    int parameter = code.workspace.parameterOf(gradient.getParameterAttr());
    int64_t rowSize = rowSizeOf(code.workspace, parameter);
    if (!rowSize)
      return code.gradient(parameter) + offset;
    auto [row, within] = locate(matrix, place, rowSize);
    return code.gradientRow(parameter, row, rowSize) + within;
  };
  Expr toResidues = distanceToResidues(code, op.getGradient());
  if (toResidues && gradient)
    toResidues =
        zeroUnless(code.count(ESPALIER_FRAME(longOuterSums)) != 0, toResidues);

  auto addBlock = [&](Ptr sum, Ptr list, Expr count, Expr top, int64_t tall,
                      Expr left, int64_t wide) {
    int64_t most = machine.tileRows, strip = std::min(most, tall);
    packPanels(code, machine, {rhs.base + left, rhs.stride}, list, count, wide,
               packedRhs);
    // The left factor's first strip is packed here, and each other one by the
    // first tile of the strip before it.
    code.when(left == 0, [&] {
      code.loop(code.integer(0), count, [&](Expr k) {
        (packedLhs + k * most)
            .store((lhs.base + top + list.row(k) * lhs.stride).load(strip));
      });
    });
    auto packedAt = [&](Expr row) {
      return packedLhs +
             (blocks.keepsLhs ? row : remainder(row, 2 * most)) * count;
    };
    forEachBlock(code, tall, most, [&](Expr row, int64_t rows) {
      // A short last strip overlaps the one before, so as to read no further.
      Strip next = {
          list,
          {lhs.base + top + min(row + most, code.integer(tall - most)),
           lhs.stride},
          packedAt(row + most)};
      forEachBlock(
          code, wide, machine.panelWidth(), [&](Expr column, int64_t n) {
            auto add = [&](bool packs) {
              addTile(code, machine, rows, n, packedAt(row) + (strip - rows),
                      packedRhs + column * count, count,
                      sum + (top + row) * place.pitch + left + column,
                      code.integer(place.pitch), toResidues,
                      packs ? std::optional(next) : std::nullopt);
              return Exprs();
            };
            if (rows < most || tall == most ||
                n < std::min(wide, machine.panelWidth()))
              add(false);
            else
              code.branch((left + column == 0) & (row + most < tall), {}, add);
          });
    });
  };
  auto addRows = [&](Ptr sum, Ptr list, Expr count) {
    forEachBlock(code, height, blocks.height, [&](Expr top, int64_t tall) {
      forEachBlock(code, width, blocks.width, [&](Expr left, int64_t wide) {
        addBlock(sum, list, count, top, tall, left, wide);
      });
    });
  };
  Expr rows = forEachMatrix(
      code, op, op.getLhs(), [&](Expr matrix, Ptr list, Expr count) {
        Ptr sum = sumOf(matrix);
        code.pieces(code.integer(0), count, blocks.depth, 1,
                    [&](Expr begin, Expr end) {
                      addRows(sum, list + begin, end - begin);
                    });
      });
  return rows * (height * width);
}

} // namespace espalier::cpu
