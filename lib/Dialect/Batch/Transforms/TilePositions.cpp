// Puts the steps that have the axis in a loop over tiles of its positions.
//
// An accumulator that no such step reads is the sum over all positions. That is
// right because the steps that follow the loop are linear in it, with factors
// that lack the axis.

#include "espalier/Dialect/Batch/Analysis/Collisions.h"
#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Analysis/Positions.h"
#include "espalier/Dialect/Batch/Transforms/Passes.h"
#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Varying.h"

using namespace mlir;

namespace espalier::batch {
#define GEN_PASS_DEF_TILEPOSITIONS
#include "espalier/Dialect/Batch/Transforms/Passes.h.inc"

namespace {

class Tiler {
public:
  explicit Tiler(ProgramOp program);
  /// An op that has no code for lanes, or null.
  Operation *findObstacle() const;
  void apply();

private:
  bool isRefilled(Value buffer) const {
    return varying(buffer) || refilled.contains(buffer);
  }
  bool hasAxis(RangeOp range) const;
  void classify(BufferOp buffer);
  bool hasCode(Operation *op) const;
  abi::Stage stageFor(Operation *step) const;
  void regroup(PhaseOp phase) const;

  ProgramOp program;
  tree::Varying varying;
  DenseSet<Operation *> tiled; ///< Ranges.
  /// The buffers that each tile fills anew, with one value for all positions.
  DenseSet<Value> refilled;
};

struct TilePositions : impl::TilePositionsBase<TilePositions> {
  void runOnOperation() override;
};

} // namespace

bool Tiler::hasAxis(RangeOp range) const {
  auto visit = [&](Operation *op) {
    bool has = varying.touches(op) ||
               llvm::any_of(op->getOperands(),
                            [&](Value v) { return refilled.contains(v); });
    return has ? WalkResult::interrupt() : WalkResult::advance();
  };
  return range.walk(visit).wasInterrupted();
}

void Tiler::classify(BufferOp buffer) {
  bool read = false, stored = false, added = false, differs = false;
  for (Operation *user : buffer->getUsers()) {
    bool inTile = tiled.contains(user->getParentOfType<RangeOp>());
    read |= inTile && isa<LoadOp>(user);
    stored |= inTile && isa<StoreOp>(user);
    added |= isa<AddOp>(user);
    differs |= isa<StoreOp, AddOp>(user) &&
               (varying(user->getOperand(0)) || varying.isMasked(user));
  }
  if (!stored && !(added && read))
    return;
  if (differs || tree::isReal(buffer.getType().getValue()))
    varying.add(buffer);
  else
    refilled.insert(buffer);
}

Tiler::Tiler(ProgramOp program) : program(program) {
  auto data = llvm::to_vector(
      program->getParentOfType<ModuleOp>().getOps<tree::DatumOp>());
  for (auto shared : program.getOps<ExportOp>())
    if (shared.getRole() == Role::Seed || shared.getRole() == Role::Seeded ||
        (shared.getRole() == Role::Input &&
         tree::isPer(data[shared.getNumber()])))
      varying.add(shared.getBuffer());
  auto progress = [&] {
    return varying.size() + tiled.size() + refilled.size();
  };
  for (size_t known = -1; std::exchange(known, progress()) != progress();) {
    program.walk([&](RangeOp range) {
      for (auto step : range.getOps<RowsOp>())
        varying.follow(step.getBody().front());
      if (!hasAxis(range))
        return;
      tiled.insert(range);
      // A long chain of steps would otherwise take a round for each.
      range.walk([&](Operation *op) {
        for (Value operand : op->getOperands())
          if (auto buffer = operand.getDefiningOp<BufferOp>())
            classify(buffer);
      });
    });
  }
}

bool Tiler::hasCode(Operation *op) const {
  using namespace tree;
  for (Value result : op->getResults())
    if (varying(result) &&
        (!getElementTypeOrSelf(result).isIntOrFloat() ||
         (elementsOf(result.getType()) > costs::widestAtPosition &&
          !fixedPositionsOf(op))))
      return false;
  if (isa<StoreOp, AddOp>(op) && varying(op->getOperand(1)))
    return getElementTypeOrSelf(op->getOperand(0)).isIntOrFloat() &&
           op->getNumOperands() == 3;
  if (isa<RangeOp>(op))
    return belongsToExample(cast<RangeOp>(op).getRow());
  return isStructure(op) || op->hasTrait<OpTrait::Elementwise>() ||
         isa<Indexing, Reduction, ScalarImplementation, RowsOp,
             arith::ConstantOp, scf::IfOp, scf::YieldOp, ReduceOp, YieldOp,
             ArgMaxOp, DropoutMaskOp, UnreadOp, FieldOp, LetterOp, ParamOp,
             ItemOp, OrdinalOp, PositionOp, PickOp, LoadOp, StoreOp, AddOp>(op);
}

Operation *Tiler::findObstacle() const {
  Operation *found = nullptr;
  ProgramOp(program).walk([&](RangeOp range) {
    if (tiled.contains(range))
      range.walk(
          [&](Operation *op) { found = found || hasCode(op) ? found : op; });
  });
  return found;
}

/// Of a range, or of another op in a phase.
abi::Stage Tiler::stageFor(Operation *step) const {
  auto clear = dyn_cast<ClearOp>(step);
  if (clear ? isRefilled(clear.getBuffer()) : tiled.contains(step))
    return abi::Stage::Tile;
  // Each thread clears its own sums.
  return step->getParentOfType<PhaseOp>().getPhase() == Phase::Forward ||
                 (clear && alongOf(clear.getBuffer()) != Along::Outside)
             ? abi::Stage::BeforeTiles
             : abi::Stage::AfterTiles;
}

void Tiler::regroup(PhaseOp phase) const {
  using enum abi::Stage;
  for (abi::Stage stage : {BeforeTiles, Tile, AfterTiles}) {
    OpBuilder builder(phase);
    auto part = open<PhaseOp>(builder, phase.getLoc(), phase.getPhase());
    setStage(part, stage);
    auto take = [&](Operation &step, Block &to) {
      if (stageFor(&step) == stage)
        step.moveBefore(&to, to.end());
    };
    for (Operation &step : llvm::make_early_inc_range(phase.getOps())) {
      auto loop = dyn_cast<LevelsOp>(step);
      if (!loop) {
        take(step, part.getBody().front());
        continue;
      }
      builder.setInsertionPointToEnd(&part.getBody().front());
      auto own = open<LevelsOp>(builder, loop.getLoc(), loop.getDirection());
      for (Operation &range : llvm::make_early_inc_range(loop.getOps()))
        take(range, own.getBody().front());
      if (own.getOps().empty())
        own.erase();
    }
    if (part.getOps().empty())
      part.erase();
  }
  phase.erase();
}

/// Whether a node's row of a buffer serves only the node and its parents, in
/// one loop, or else its example.
static bool passes(BufferOp buffer) {
  if (!isa<tree::NodeType>(buffer.getType().getRow()))
    return false;
  bool accumulates = llvm::any_of(buffer->getUsers(), llvm::IsaPred<AddOp>);
  llvm::SetVector<Operation *> loops;
  for (Operation *user : buffer->getUsers()) {
    if (isa<ClearOp>(user) && accumulates)
      continue;
    if (!isa<LoadOp, StoreOp, AddOp>(user))
      return false;
    Value row = user->getOperand(isa<LoadOp>(user) ? 1 : 2);
    if (row.getDefiningOp<tree::ArgumentOp>() &&
        !user->getParentOfType<LevelsOp>())
      continue;
    auto loop = user->getParentOfType<LevelsOp>();
    Reach reach = reachOf(row, user->getParentOfType<RowsOp>());
    if (!loop || !walksDepthFirst(loop) ||
        (loop.getDirection() == Direction::Down) != accumulates ||
        (reach != Reach::OwnRow && reach != Reach::Child))
      return false;
    loops.insert(loop);
  }
  return loops.size() == 1;
}

void Tiler::apply() {
  for (auto buffer : program.getOps<BufferOp>()) {
    bool summed = llvm::any_of(buffer->getUsers(), [&](Operation *user) {
      return isa<AddOp>(user) &&
             tiled.contains(user->getParentOfType<RangeOp>());
    });
    if (isRefilled(buffer))
      setAlong(buffer, varying(buffer) ? Along::Position : Along::Private);
    else if (summed)
      setAlong(buffer, tree::isReal(buffer.getType().getValue()) ? Along::Sum
                                                                 : Along::Any);
  }
  Builder builder(program);
  int64_t widest = 1;
  for (Operation *range : tiled)
    range->walk([&](Operation *op) {
      // As in any step with lanes, products stay inline.
      if (isa<RowsOp>(op))
        op->setAttr(lanesAttrName, builder.getUnitAttr());
      if (isa<LoadOp, StoreOp>(op) && varying.touches(op))
        widest = std::max(
            widest,
            elementsOf(
                bufferTypeOf(op->getOperand(isa<StoreOp>(op))).getValue()));
    });
  program->setAttr(widestAttrName, builder.getI64IntegerAttr(widest));
  for (PhaseOp phase : llvm::to_vector(program.getOps<PhaseOp>()))
    regroup(phase);
  for (auto buffer : program.getOps<BufferOp>())
    if (varying(buffer) && passes(buffer))
      setAlong(buffer, Along::Passing);
}

void TilePositions::runOnOperation() {
  auto program = tree::onlyOp<ProgramOp>(getOperation());
  if (!program || !tree::isPer(program) || program->hasAttr(widestAttrName))
    return;
  Tiler tiler(program);
  if (Operation *op = tiler.findObstacle()) {
    // --tree-find-axis admits no such op: copies of a tree need `per` fields.
    if (tree::fixedPositionsOf(program)) {
      op->emitOpError("cannot run in tiles; compile with --no-tile");
      return signalPassFailure();
    }
    emitRemark(op->getLoc())
        << "each position of the axis runs as an example of its own, with no "
           "lanes along it: the positions may choose different nodes here, or "
           "a value is too large ("
        << op->getName() << ")";
    program.walk([](tree::LetterOp letter) {
      Emitter builder(letter.getLoc(), letter);
      for (Value result : letter.getResults())
        result.replaceAllUsesWith(constant(builder, result.getType(), 0));
      letter.erase();
    });
    return;
  }
  tiler.apply();
}

} // namespace espalier::batch
