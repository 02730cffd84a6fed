// Makes each product with a shared matrix one step over all rows.
//
// A product under a branch, or with a matrix chosen by class, has a `choice`
// for each row: its matrix, or -1. A counting sort makes a list of rows for
// each matrix. Rows that skip the product are on no list, so they cost nothing
// and need no zeroing. Where a weight multiplies a matrix of each node, that
// matrix's vectors are stacked, and are rows of the product. A slice of a
// weight is read in place, from its `corner`.

#include "KeyedMatrices.h"
#include "MatrixSteps.h"
#include "Stage.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_SPLITPRODUCTS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {

/// Cuts one row-wise step into stages. The stage of a value or a write is the
/// longest chain of products that it waits for.
class Splitter {
public:
  Splitter(RowsOp rows, bool tables) : rows(rows), tables(tables) {}
  void run();

private:
  void add(LiftedStep step);
  void liftOut(tree::ContractOp op);
  int stageOf(Value value);
  int stageOf(Operation *op);
  void plan(int stage);
  void writeStage(OpBuilder &builder, int stage);

  RowsOp rows;
  bool tables;
  std::vector<LiftedStep> products;
  DenseMap<Operation *, size_t> productOfLoad;
  DenseMap<Value, int> stages;
  std::vector<SmallVector<Operation *>> writes; ///< By stage.
  std::vector<Stage> parts;                     ///< Likewise.
  /// The first stage that computes each value.
  DenseMap<Value, int> computed;
};

struct SplitProducts : impl::SplitProductsBase<SplitProducts> {
  using Base::Base;
  void runOnOperation() override;
};

} // namespace

void Splitter::add(LiftedStep step) {
  for (LoadOp load : step.results)
    productOfLoad[load] = products.size();
  products.push_back(std::move(step));
}

/// Replaces a product by a store of its input and a load of its result.
void Splitter::liftOut(tree::ContractOp op) {
  auto [value, weight, corner] =
      tables ? weightOrKeyedMatrixOf(op) : tree::weightOf(op);
  if (!weight || op->use_empty())
    return;
  unsigned side = op.getLhs() == value ? 0 : 1;
  std::array<StringRef, 3> terms = op.getTerms();
  StringRef matrix = terms[side], input = terms[1 - side], output = terms[2];
  Type parameter =
      tree::lookup<tree::ParameterOp>(op, weight.getParameterAttr()).getType();
  std::optional<Factoring> letters = Factoring::of(matrix, input, output);
  bool sorted = tables && isWorthSorting(op, value.getType());
  StringRef obstacle = letters ? obstacleTo(op, parameter, sorted)
                               : "it is not a matrix times vectors";
  if (!obstacle.empty()) {
    emitRemark(op.getLoc()) << "this product with " << weight.getParameter()
                            << " runs a node at a time: " << obstacle;
    return;
  }
  Value x = op->getOperand(1 - side);
  StringRef stack = letters->stack;
  Type yType = stackedType(op.getType(), output, stack, letters->ofB);
  if (weight.getHeld() ||
      areTooNarrow(*letters,
                   stackedType(x.getType(), input, stack, letters->ofA), yType))
    return;

  Emitter builder(op.getLoc(), op);
  Held held =
      holdOperand(builder, stacked(builder, x, input, stack, letters->ofA), op,
                  "x", !stack.empty());
  Choice choice = choose(op, weight.getIndices(), tree::shapeOf(parameter));
  Value row = tree::privateRowOf(op);
  auto y = LoadOp::create(builder,
                          newBuffer(op, "y", row, yType, !stack.empty()), row);
  LiftedStep step = {{held.access}, {y}};
  if (choice.store)
    step.inputs.push_back(choice.store);
  step.emit = [loc = op.getLoc(), to = y.getBuffer(),
               name = weight.getParameter(), transposed = letters->aLeads, held,
               from = cornerAttr(builder, corner), choice](OpBuilder &where) {
    ProductOp::create(where, loc, to, name, transposed, held.buffer, from,
                      choice.buffer, choice.first, choice.count);
  };
  add(std::move(step));
  op.replaceAllUsesWith(
      unstacked(builder, y, op.getType(), output, stack, letters->ofB));
  op.erase();
}

/// What an op waits for: its operands, and those of the ops around it.
static SmallVector<Value> prerequisitesOf(Operation *op) {
  SmallVector<Value> values;
  for (; !isa<RowsOp>(op); op = op->getParentOp())
    llvm::append_range(values, op->getOperands());
  return values;
}

int Splitter::stageOf(Operation *op) {
  int stage = 0;
  for (Value value : prerequisitesOf(op))
    stage = std::max(stage, stageOf(value));
  return stage;
}

int Splitter::stageOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || !rows->isProperAncestor(op))
    return 0;
  if (auto known = stages.find(value); known != stages.end())
    return known->second;
  int stage = stageOf(op);
  for (Value input : tree::inputsOf(value))
    stage = std::max(stage, stageOf(input));
  if (auto product = productOfLoad.find(op); product != productOfLoad.end()) {
    for (Operation *input : products[product->second].inputs)
      stage = std::max(stage, isa<LoadOp>(input) ? stageOf(input->getResult(0))
                                                 : stageOf(input));
    ++stage;
  }
  return stages[value] = stage;
}

/// Gathers what a stage's writes need. What an earlier stage has computed may
/// be carried over in a buffer.
void Splitter::plan(int stage) {
  llvm::SetVector<Value> needed;
  for (Operation *write : writes[stage]) {
    parts[stage].write(write);
    needed.insert_range(prerequisitesOf(write));
  }
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    Operation *op = value.getDefiningOp();
    if (!op || !rows->isProperAncestor(op))
      continue;
    int first = computed.try_emplace(value, stage).first->second;
    if (first == stage || !isWorthCarrying(value)) {
      parts[stage].compute(value);
      needed.insert_range(tree::inputsOf(value));
      continue;
    }
    OpBuilder builder(op->getContext());
    builder.setInsertionPointAfter(op);
    Held held = hold(builder, value, op, "carried");
    parts[first].write(held.access);
    parts[stage].reload(value, held.buffer);
  }
}

void Splitter::writeStage(OpBuilder &builder, int stage) {
  for (LiftedStep &product : products)
    if (stageOf(product.results.front().getResult()) == stage)
      product.emit(builder);
  parts[stage].emit(builder);
}

void Splitter::run() {
  SmallVector<Operation *> candidates;
  rows.walk([&](Operation *op) {
    if (isa<tree::ContractOp, tree::AttendOp, tree::AttendAdjointOp>(op))
      candidates.push_back(op);
  });
  for (Operation *op : candidates)
    if (auto product = dyn_cast<tree::ContractOp>(op))
      liftOut(product);
    else
      add(liftAttention(op));
  if (products.empty())
    return;

  // Stages are found in the program's order, so that `stageOf` never recurses
  // deeply.
  int last = 0;
  rows.getBody().walk([&](Operation *op) {
    for (Value result : op->getResults())
      last = std::max(last, stageOf(result));
    writes.resize(last + 1);
    if (isa<StoreOp, AddOp>(op))
      writes[stageOf(op)].push_back(op);
  });
  parts.resize(last + 1, Stage(rows));
  for (int stage = 0; stage <= last; ++stage)
    plan(stage);
  OpBuilder builder(rows);
  for (int stage = 0; stage <= last; ++stage)
    writeStage(builder, stage);
  rows.erase();
}

/// Whether a buffer is used only at the private rows of one range, and those
/// lie together.
static bool staysInOneRange(BufferOp buffer) {
  DenseSet<Operation *> ranges;
  for (Operation *user : buffer->getUsers()) {
    bool atOwnRow = isa<LoadOp, StoreOp>(user) &&
                    user->getOperands().back() == tree::privateRowOf(user);
    if (!atOwnRow && !isa<ProductOp>(user))
      return false;
    ranges.insert(user->getParentOfType<RangeOp>());
  }
  return ranges.size() == 1 && tree::rosterOf(*ranges.begin()) < 0;
}

void SplitProducts::runOnOperation() {
  SmallVector<RowsOp> steps;
  getOperation().walk([&](RowsOp rows) { steps.push_back(rows); });
  for (RowsOp rows : steps)
    if (!runsInLanes(rows))
      Splitter(rows, tables).run();
  getOperation().walk(
      [](BufferOp buffer) { buffer.setLocal(staysInOneRange(buffer)); });
}

} // namespace espalier::batch
