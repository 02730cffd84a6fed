// Joins the axes of tensors that ops line up with one another.

#include "LongAxes.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::tree {

static Type heldBy(Value value) {
  Type type = value.getType();
  return isa<ColumnType>(type) ? valueTypeOf(type) : type;
}

static ArrayRef<int64_t> sizesOf(Value value) { return shapeOf(heldBy(value)); }

static bool isKeptByNodes(Value value) {
  return isa<OpResult>(value) && isa<ColumnType>(value.getType()) &&
         isa<NodeType>(rowTypeOf(value.getType()));
}

static bool isSource(Operation *op) {
  if (auto field = dyn_cast_or_null<FieldOp>(op))
    return !isDifferentiated(field);
  DenseElementsAttr elements;
  return isa_and_nonnull<UnreadOp>(op) ||
         (op && matchPattern(op, m_Constant(&elements)) &&
          (elements.isSplat() || isReal(elements.getType())));
}

namespace {

/// A value, or one use of a source.
struct Tensor {
  Tensor(Value value) : value(value) {}
  Tensor(OpResult value) : value(value) {}
  Tensor(OpOperand &operand)
      : value(operand.get()),
        use(isSource(value.getDefiningOp()) ? &operand : nullptr) {}

  int64_t rank() const { return std::ssize(sizesOf(value)); }
  int64_t size(int64_t axis) const { return sizesOf(value)[axis]; }

  Value value;
  OpOperand *use = nullptr;
};

class Finder {
public:
  explicit Finder(int64_t leastLength) : leastLength(leastLength) {}
  void visit(Operation *op);
  SmallVector<LongAxis> finish();

private:
  /// Empty for a short axis.
  std::optional<unsigned> numberOf(Tensor tensor, int64_t axis);
  void join(Tensor a, int64_t ofA, Tensor b, int64_t ofB);
  /// Joins all the axes of `a`, which may be a scalar, with those of `b`.
  void joinAll(Tensor a, Tensor b);
  void block(Tensor tensor, int64_t axis, Obstacle obstacle);
  void blockAll(Operation *op, StringRef reason);
  void visitReshape(ReshapeOp op);
  void visitIndexing(Indexing op);
  void visitReduction(Reduction op);

  int64_t leastLength;
  SmallVector<std::pair<Tensor, int>> axes;
  DenseMap<std::tuple<Value, OpOperand *, int64_t>, unsigned> numbers;
  llvm::IntEqClasses classes;
  SmallVector<std::pair<unsigned, Obstacle>> obstacles;
};

} // namespace

static constexpr StringLiteral mixesPositions =
    "this depends on positions along it";

std::optional<unsigned> Finder::numberOf(Tensor tensor, int64_t axis) {
  if (tensor.size(axis) < leastLength)
    return std::nullopt;
  auto [found, isNew] =
      numbers.try_emplace({tensor.value, tensor.use, axis}, axes.size());
  if (isNew) {
    axes.emplace_back(tensor, axis);
    classes.grow(axes.size());
  }
  return found->second;
}

void Finder::join(Tensor a, int64_t ofA, Tensor b, int64_t ofB) {
  std::optional<unsigned> first = numberOf(a, ofA), second = numberOf(b, ofB);
  if (first && second)
    classes.join(*first, *second);
}

void Finder::joinAll(Tensor a, Tensor b) {
  for (int64_t axis : llvm::seq(a.rank()))
    join(a, axis, b, axis);
}

void Finder::block(Tensor tensor, int64_t axis, Obstacle obstacle) {
  if (std::optional<unsigned> number = numberOf(tensor, axis))
    obstacles.emplace_back(*number, obstacle);
}

void Finder::blockAll(Operation *op, StringRef reason) {
  SmallVector<Tensor> tensors(op->getOpOperands().begin(),
                              op->getOpOperands().end());
  llvm::append_range(tensors, op->getResults());
  for (Tensor tensor : tensors)
    for (int64_t axis : llvm::seq(tensor.rank()))
      block(tensor, axis, {op, reason});
}

/// An axis survives if it keeps its size and as many elements precede it.
void Finder::visitReshape(ReshapeOp op) {
  auto follow = [&](Tensor from, Tensor to) {
    auto key = [](Tensor tensor, int64_t axis) {
      return std::pair(llvm::product_of(sizesOf(tensor.value).take_front(axis)),
                       tensor.size(axis));
    };
    for (int64_t axis : llvm::seq(from.rank())) {
      int64_t other = 0;
      while (other < to.rank() && key(to, other) != key(from, axis))
        ++other;
      if (other < to.rank())
        join(from, axis, to, other);
      else
        block(from, axis, {op, mixesPositions});
    }
  };
  follow(op.getInputMutable(), op->getResult(0));
  follow(op->getResult(0), op.getInputMutable());
}

void Finder::visitIndexing(Indexing op) {
  Tensor result = op->getResult(0);
  Obstacle obstacle = {op, mixesPositions};
  for (auto [use, map] : llvm::zip(op->getOpOperands(), op.getIndexMaps())) {
    Tensor operand = use;
    for (int64_t own : llvm::seq(operand.rank())) {
      int64_t axis = map.axes[own];
      if (axis >= 0 && operand.size(own) == result.size(axis)) {
        join(operand, own, result, axis);
        continue;
      }
      block(operand, own, obstacle);
      if (axis >= 0)
        block(result, axis, obstacle);
    }
    // Only a broadcast has the same at each position of a new axis.
    for (int64_t axis : llvm::seq(result.rank()))
      if (!llvm::is_contained(map.axes, axis) && !isa<BroadcastOp>(op))
        block(result, axis, obstacle);
  }
}

void Finder::visitReduction(Reduction op) {
  Nest nest = op.getNest();
  SmallVector<std::optional<std::pair<Tensor, int64_t>>> firstOfLoop(
      nest.shape.size());
  for (int64_t axis : llvm::seq<int64_t>(nest.kept))
    firstOfLoop[axis].emplace(op->getResult(0), axis);
  for (auto [use, loops] : llvm::zip(op->getOpOperands(), nest.places))
    for (int64_t axis : llvm::seq<int64_t>(loops.size())) {
      auto [tensor, its] = firstOfLoop[loops[axis]].value_or(
          std::pair<Tensor, int64_t>(use, axis));
      join(use, axis, tensor, its);
      firstOfLoop[loops[axis]].emplace(use, axis);
    }
}

void Finder::visit(Operation *op) {
  if (isSource(op))
    return;
  if (op->hasTrait<OpTrait::Elementwise>()) {
    for (OpOperand &use : op->getOpOperands())
      for (OpResult result : op->getResults())
        joinAll(use, result);
    return;
  }
  if (Sweep sweep = op) {
    for (BlockArgument own : sweep.body().getArguments())
      joinAll(own, finishedColumn(own));
    return;
  }
  TypeSwitch<Operation *>(op)
      .Case<CaseOp, scf::IfOp, ReduceOp>([](auto) {})
      .Case<scf::YieldOp, YieldOp>([&](auto) {
        for (auto [use, taker] :
             llvm::zip_equal(op->getOpOperands(), takersOf(op)))
          joinAll(use, taker);
      })
      .Case([&](AtOp read) { joinAll(read->getResult(0), read.getStore()); })
      .Case([&](SquaredErrorOp error) {
        joinAll(error.getLhsMutable(), error.getRhsMutable());
      })
      .Case([&](ParamOp) { blockAll(op, "a parameter has that axis"); })
      .Case([&](FieldOp) { blockAll(op, "this field's gradient is wanted"); })
      .Case([&](EntryOp) { blockAll(op, "a result has that axis"); })
      .Case([&](ReshapeOp reshape) { visitReshape(reshape); })
      .Case([&](Indexing indexing) { visitIndexing(indexing); })
      .Case([&](Reduction reduction) { visitReduction(reduction); })
      .Default([&](Operation *) { blockAll(op, mixesPositions); });
}

SmallVector<LongAxis> Finder::finish() {
  classes.compress();
  DenseMap<unsigned, Obstacle> blocked;
  for (auto [number, obstacle] : obstacles)
    blocked.try_emplace(classes[number], obstacle);

  DenseSet<unsigned> kept;
  for (unsigned number : llvm::seq<unsigned>(axes.size()))
    if (isKeptByNodes(axes[number].first.value))
      kept.insert(classes[number]);

  llvm::MapVector<std::pair<int64_t, Operation *>, LongAxis> found;
  for (unsigned number : llvm::seq<unsigned>(axes.size())) {
    if (!kept.contains(classes[number]))
      continue;
    auto [tensor, place] = axes[number];
    Obstacle obstacle = blocked.lookup(classes[number]);
    LongAxis &axis = found[{tensor.size(place), obstacle.op}];
    axis.length = tensor.size(place);
    if (obstacle.op)
      axis.obstacle = obstacle;
    bool isNew = tensor.use ? axis.sources.insert({tensor.use, place}).second
                            : axis.values.insert({tensor.value, place}).second;
    if (!isNew)
      axis.obstacle = {finishedColumn(tensor.value).getDefiningOp(),
                       "this has it twice"};
  }
  return llvm::to_vector(found.values());
}

SmallVector<LongAxis> longAxesOf(ProgramOp program, int64_t leastLength) {
  Finder finder(leastLength);
  program.walk([&](Operation *op) { finder.visit(op); });
  return finder.finish();
}

int LongAxis::placeIn(Value value) const {
  const auto *found = values.find(value);
  return found == values.end() ? -1 : found->second;
}

int LongAxis::placeIn(OpOperand &use) const {
  const auto *found = sources.find(&use);
  return found == sources.end() ? placeIn(use.get()) : found->second;
}

bool LongAxis::runsThrough(Operation *op) const {
  return llvm::any_of(op->getOpOperands(),
                      [&](OpOperand &use) { return placeIn(use) >= 0; }) ||
         llvm::any_of(op->getResults(),
                      [&](Value result) { return placeIn(result) >= 0; });
}

bool LongAxis::isReducedBy(Operation *op) const {
  if (isa<SquaredErrorOp>(op))
    return runsThrough(op);
  auto reduction = dyn_cast<Reduction>(op);
  if (!reduction)
    return false;
  Nest nest = reduction.getNest();
  for (auto [use, loops] : llvm::zip(op->getOpOperands(), nest.places))
    if (int place = placeIn(use);
        place >= 0 && std::cmp_greater_equal(loops[place], nest.kept))
      return true;
  return false;
}

int64_t LongAxis::bytesPerNode() const {
  int64_t bytes = 0;
  for (Value value : values.keys())
    if (isKeptByNodes(value))
      bytes += llvm::product_of(sizesOf(value)) *
               getElementTypeOrSelf(heldBy(value)).getIntOrFloatBitWidth() / 8;
  return bytes;
}

} // namespace espalier::tree
