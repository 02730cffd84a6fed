// The sums over all rows that make a parameter's gradient.

#include "Codegen/Totals.h"
#include "Steps.h"
#include "Tiles.h"

#include "espalier/Dialect/Costs.h"

using namespace mlir;

namespace espalier::gpu {

/// Many parts of a gradient are dealt out to this many workgroups.
static constexpr int64_t buckets = 64;
/// The columns of a row sum that a workgroup takes: one sector of memory.
static constexpr int64_t columnsAtOnce = 8;
/// The vectors whose outer products are summed in registers, with no residues.
static constexpr int64_t runLength = 4 * Vectors::chunk;

static int parameterOf(TaskCode &code, Value gradient) {
  return code.layout.parameterOf(
      gradient.getDefiningOp<batch::GradientOp>().getParameterAttr());
}

static void addTo(TaskCode &code, Value gradient, Ptr place, Expr term) {
  addAt(code, tree::Combiner::Sum, place, distanceToResidues(code, gradient),
        term);
}

void emitOuterSum(TaskCode &code, batch::OuterSumOp op) {
  int64_t height = batch::widthOf(op.getLhs()),
          width = batch::widthOf(op.getRhs());
  int64_t down = piecesFor(height, Tile::height),
          across = piecesFor(width, Tile::width),
          matrices = op.getChoice() ? op.getCountAttr().getInt() : 1;
  code.decl.workgroupsPerTile = matrices * down * across;
  Indices at = unflatten(code.workgroup(), {matrices, down, across});
  Expr matrix = at[0], firstRow = code.narrow(at[1]) * Tile::height,
       firstColumn = code.narrow(at[2]) * Tile::width;

  Vectors vectors(code, op.getLhs(), op.getChoice());
  Tile tile(code, Vectors::chunk);
  auto add = [&](const Exprs &sums, Expr count,
                 function_ref<Expr(Expr)> vectorAt) {
    auto factorOf = [&](Value buffer, Expr first) {
      auto open = [&, buffer, first](Expr line) -> Factor::Line {
        Expr column = min(first + line, code.small(batch::widthOf(buffer) - 1));
        return [&, buffer, column](Expr depth) {
          return (vectors.in(buffer, vectorAt(depth)) + column).load();
        };
      };
      return Factor{false, open};
    };
    return tile.accumulate(sums, factorOf(op.getLhs(), firstRow),
                           factorOf(op.getRhs(), firstColumn), count);
  };
  auto addChosen = [&](Expr first, const Exprs &sums) {
    Vectors::Selection own =
        vectors.select(first, [&](Expr choice) { return choice == matrix; });
    return add(sums, own.count, [&](Expr i) { return vectors.at(own, i); });
  };

  batch::Matrices place = batch::matricesOf(op);
  Ptr corner = code.gradient(parameterOf(code, op.getGradient())) +
               (matrix * place.stride + place.start) + firstColumn;
  auto addRun = [&](Expr begin) {
    Expr end = min(begin + runLength, vectors.count());
    Exprs sums = op.getChoice()
                     ? code.fold(begin, end, code.integer(Vectors::chunk),
                                 tile.zeros(), addChosen)
                     : add(tile.zeros(), code.narrow(end - begin),
                           [&](Expr i) { return begin + code.widen(i); });
    tile.forSums(
        sums, code.small(height) - firstRow, code.small(width) - firstColumn,
        [&](Expr row) {
          return corner + code.widen(firstRow + row) * place.pitch;
        },
        [&](Ptr at, Expr sum) { addTo(code, op.getGradient(), at, sum); });
  };
  code.loop(code.integer(0), vectors.count(), code.integer(runLength), addRun);
}

/// A workgroup takes some columns of one part, and its threads share the rows.
static void sumByColumns(TaskCode &code, batch::RowSumOp op, Vectors &vectors,
                         Ptr gradient) {
  int64_t width = batch::widthOf(op.getInput()),
          columns = std::min(powerOfTwoFor(width), columnsAtOnce),
          lanes = threads / columns, across = piecesFor(width, columns),
          parts = op.getChoice() ? op.getCountAttr().getInt() : 1;
  code.decl.workgroupsPerTile = parts * across;
  Indices at = unflatten(code.workgroup(), {parts, across});
  Expr self = code.thread(), zero = constant(code, code.layout.real, 0);
  Expr column = code.narrow(at[1]) * columns + remainder(self, columns);
  Expr readable = min(column, code.small(width - 1));

  Ptr partials = code.temporary(threads);
  Exprs partial = code.fold(
      code.widen(quotient(self, columns)), vectors.count(), code.integer(lanes),
      {zero, zero}, [&](Expr vector, const Exprs &soFar) {
        Expr term = (vectors.in(op.getInput(), vector) + readable).load();
        if (op.getChoice())
          term = zeroUnless(vectors.choiceOf(vector) == at[0], term);
        return withTerm(code, tree::Combiner::Sum, soFar, term);
      });
  (partials + self).store(partial[0]);
  code.barrier();
  code.when((self < columns) & (column < width), [&] {
    Exprs total = code.fold(self, code.small(threads), code.small(columns),
                            zero, [&](Expr i, const Exprs &soFar) {
                              return Exprs{soFar[0] + (partials + i).load()};
                            });
    addTo(code, op.getGradient(), gradient + at[0] * width + column, total[0]);
  });
}

/// A workgroup takes the rows whose part falls in its bucket, one by one.
static void sumByBuckets(TaskCode &code, batch::RowSumOp op, Vectors &vectors,
                         Ptr gradient) {
  int parameter = parameterOf(code, op.getGradient());
  int64_t width = batch::widthOf(op.getInput()),
          across = piecesFor(width, threads),
          count = op.getCountAttr().getInt();
  int64_t partsPerRow =
      llvm::product_of(
          tree::shapeOf(op.getGradient().getType().getValue()).drop_front()) /
      width;
  Expr parts =
      count < 0 ? code.tableRows(parameter) * partsPerRow : code.integer(count);
  code.decl.workgroupsPerTile = buckets * across;
  Indices at = unflatten(code.workgroup(), {buckets, across});
  Expr column = code.narrow(at[1]) * threads + code.thread();

  auto isWanted = [&](Expr choice) {
    return (choice >= 0) &
           (remainder(inBounds(choice, parts), buckets) == at[0]);
  };
  auto addVector = [&](Expr vector) {
    Expr part = inBounds(vectors.choiceOf(vector), parts);
    addTo(code, op.getGradient(), gradient + part * width + column,
          (vectors.in(op.getInput(), vector) + column).load());
    if (count < 0)
      code.when(column == 0,
                [&] { code.stamp(parameter, quotient(part, partsPerRow)); });
  };
  code.loop(code.integer(0), vectors.count(), code.integer(Vectors::chunk),
            [&](Expr first) {
              Vectors::Selection own = vectors.select(first, isWanted);
              code.loop(code.small(0), zeroUnless(column < width, own.count),
                        code.small(1),
                        [&](Expr i) { addVector(vectors.at(own, i)); });
            });
}

void emitRowSum(TaskCode &code, batch::RowSumOp op) {
  Vectors vectors(code, op.getInput(), op.getChoice());
  Ptr gradient = code.gradient(parameterOf(code, op.getGradient())) +
                 op.getFirstAttr().getInt() * batch::widthOf(op.getInput());
  int64_t count = op.getCountAttr().getInt();
  if (op.getChoice() && (count < 0 || count > costs::fewParts))
    sumByBuckets(code, op, vectors, gradient);
  else
    sumByColumns(code, op, vectors, gradient);
}

} // namespace espalier::gpu
