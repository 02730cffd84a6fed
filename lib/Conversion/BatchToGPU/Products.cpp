// Products of rows with a shared matrix, and the row-wise code fused into them.

#include "Steps.h"
#include "Tiles.h"

using namespace mlir;

namespace espalier::gpu {

/// The most threads that share a row of an epilogue.
static constexpr int64_t epilogueTeam = 16;

namespace {
class ProductCode {
public:
  ProductCode(TaskCode &code, const Task &task);
  void emit();

private:
  /// The vector for a row of the tile.
  using VectorAt = function_ref<Expr(Expr row)>;

  void multiply(Expr matrix, Expr rows, VectorAt vectorAt);
  Factor::Line openInput(Expr vector);
  void runEpilogue(Expr rows, VectorAt vectorAt);

  TaskCode &code;
  const Task &task;
  batch::ProductOp op;
  int64_t inputs, outputs;
  Vectors vectors;
  Expr firstColumn, columns;
  RowPlan noPlan; ///< A cheap input keeps nothing.
};
} // namespace

ProductCode::ProductCode(TaskCode &code, const Task &task)
    : code(code), task(task), op(cast<batch::ProductOp>(task.step)),
      inputs(batch::widthOf(op.getInput())),
      outputs(batch::widthOf(op.getOutput())),
      vectors(code, op.getInput(), op.getChoice()) {}

Factor::Line ProductCode::openInput(Expr vector) {
  batch::StoreOp store = task.input;
  if (!store)
    return [first = vectors.in(op.getInput(), vector)](Expr depth) {
      return (first + depth).load();
    };
  auto row = std::make_shared<RowCode>(
      code, noPlan, cast<batch::RowsOp>(store->getParentOp()),
      vectors.rowOf(vector));
  Value value = store.getValue();
  row->prepare(value);
  return [=](Expr depth) {
    return row->element(value,
                        unflatten(depth, tree::shapeOf(value.getType())));
  };
}

void ProductCode::runEpilogue(Expr rows, VectorAt vectorAt) {
  RowPlan plan(task.epilogue);
  int64_t team = std::min(plan.team, epilogueTeam);
  Window window;
  if (!task.offsets.empty())
    window = {&task.offsets, firstColumn, firstColumn + columns};
  code.barrier();
  code.loop(quotient(code.thread(), team), rows, code.small(threads / team),
            [&](Expr row) {
              RowCode(code, plan, task.epilogue, vectors.rowOf(vectorAt(row)))
                  .run({remainder(code.thread(), team), team}, window);
            });
}

/// Lines beyond the tile's edge repeat the last one, and are never stored.
void ProductCode::multiply(Expr matrix, Expr rows, VectorAt vectorAt) {
  batch::Matrices place = batch::matricesOf(op);
  Ptr weights = code.parameter(code.layout.parameterOf(op.getParameterAttr()),
                               /*held=*/false) +
                (matrix * place.stride + place.start);
  bool transposed = op.getTransposed();
  auto openRow = [&](Expr line) {
    return openInput(vectorAt(min(line, rows - 1)));
  };
  auto openColumn = [&](Expr line) -> Factor::Line {
    Expr column = code.widen(firstColumn + min(line, columns - 1));
    Ptr first = weights + column * (transposed ? 1 : place.pitch);
    return [=, this](Expr depth) {
      return (first + code.widen(depth) * (transposed ? place.pitch : 1))
          .load();
    };
  };
  Tile tile(code, inputs);
  Exprs sums = tile.accumulate(tile.zeros(), {true, openRow},
                               {!transposed, openColumn}, code.small(inputs));
  tile.forSums(
      sums, rows, columns,
      [&](Expr row) {
        return vectors.in(op.getOutput(), vectorAt(row)) + firstColumn;
      },
      [](Ptr place, Expr sum) { place.store(sum); });
  if (task.epilogue)
    runEpilogue(rows, vectorAt);
}

void ProductCode::emit() {
  TaskDecl &decl = code.decl;
  int64_t columnTiles = piecesFor(outputs, Tile::width),
          matrices = op.getChoice() ? op.getCountAttr().getInt() : 1;
  decl.vectorsPerTile = op.getChoice() ? Vectors::chunk : Tile::height;
  decl.workgroupsPerTile = columnTiles * matrices;
  Expr workgroup = code.workgroup();
  Expr first =
      quotient(workgroup, decl.workgroupsPerTile) * decl.vectorsPerTile;
  Expr matrix = remainder(quotient(workgroup, columnTiles), matrices);
  firstColumn = code.narrow(remainder(workgroup, columnTiles)) * Tile::width;
  columns = min(code.small(outputs) - firstColumn, code.small(Tile::width));

  if (!op.getChoice())
    return multiply(
        matrix,
        code.narrow(min(vectors.count() - first, code.integer(Tile::height))),
        [&](Expr row) { return first + code.widen(row); });

  Vectors::Selection own =
      vectors.select(first, [&](Expr choice) { return choice == matrix; });
  code.loop(code.small(0), own.count, code.small(Tile::height), [&](Expr done) {
    multiply(matrix, min(own.count - done, code.small(Tile::height)),
             [&](Expr row) { return vectors.at(own, done + row); });
  });
}

void emitProduct(TaskCode &code, const Task &task) {
  ProductCode(code, task).emit();
}

} // namespace espalier::gpu
