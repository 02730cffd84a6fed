// Turns a batch program into functions: its phases, with their level loops.

#include "Codegen/Families.h"
#include "Codegen/Structure.h"
#include "Codegen/Totals.h"
#include "LargeRows.h"
#include "Positions/Tile.h"
#include "Ranges.h"
#include "Steps.h"

#include "espalier/Dialect/Batch/Analysis/Lanes.h"
#include "espalier/Dialect/Batch/Analysis/Readers.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier {
#define GEN_PASS_DEF_BATCHTOCPU
#include "espalier/Conversion/Passes.h.inc"

namespace cpu {

namespace {

/// By a derived parameter's buffer, the function that is to pack it.
using Packers = llvm::MapVector<Value, std::unique_ptr<FrameCode>>;

/// Writes `forward` or `backward`.
class PhaseCode {
public:
  PhaseCode(Workspace &workspace, Location loc, batch::Phase phase,
            Packers &packers)
      : code(workspace, loc, stringifyPhase(phase), FrameCode::Kind::Phase),
        packers(packers) {}
  void emitPhase(batch::PhaseOp phase);

private:
  void emit(Operation *op);
  void emitRange(batch::RangeOp range, Expr level);
  void emitDepthFirst(batch::LevelsOp loop);
  void emitClear(batch::ClearOp op);
  void emitDerive(batch::DeriveOp op);
  void forRows(Type row, ArrayRef<tree::ConstructorOp> constructors, Expr level,
               bool apart, function_ref<void(Expr begin, Expr end)> run);

  FrameCode code;
  Packers &packers;
};

} // namespace

/// The places of a roster's nodes on one level, or on all.
static std::pair<Expr, Expr> placesOf(FrameCode &code, int roster, Expr level) {
  Ptr levelBegin = code.arrayOf(roster, offsetof(abi::Roster, levelBegin));
  Expr levels = code.levelsOf(roster);
  if (!level)
    return {code.integer(0), levelBegin.row(levels)};
  return {levelBegin.row(min(level, levels)),
          levelBegin.row(min(level + 1, levels))};
}

/// A loop runs over the heights, or as long as any of its rosters has levels.
static Expr levelsOf(FrameCode &code, batch::LevelsOp loop) {
  Expr levels;
  for (auto range : loop.getOps<batch::RangeOp>())
    if (int roster = tree::rosterOf(range); roster >= 0)
      levels =
          levels ? max(levels, code.levelsOf(roster)) : code.levelsOf(roster);
  return levels ? levels : code.count(ESPALIER_FRAME(numLevels));
}

void PhaseCode::emitDepthFirst(batch::LevelsOp loop) {
  Expr nodes = code.count(ESPALIER_FRAME(numNodes));
  code.loop(code.integer(0), nodes, [&](Expr i) {
    bool up = loop.getDirection() == batch::Direction::Up;
    auto nodeAt = [&](Expr place) {
      return code.array(ESPALIER_FRAME(postorder))
          .row(up ? place : nodes - 1 - place);
    };
    Expr node = nodeAt(i);
    prefetchShared(code, loop, nodeAt(min(i + 2, nodes - 1)));
    for (auto range : loop.getOps<batch::RangeOp>())
      code.when(hasConstructor(code, node, batch::constructorsOf(range)), [&] {
        code.call(emitRangeFunction(code.workspace, range).function,
                  {code.frame(), node, node + 1});
      });
  });
}

void PhaseCode::emitRange(batch::RangeOp range, Expr level) {
  RangeCode steps = emitRangeFunction(code.workspace, range);
  auto run = [&](Expr begin, Expr end) {
    auto alone = [&] { code.call(steps.function, {code.frame(), begin, end}); };
    code.when(begin < end, [&] {
      if (steps.sharing == Sharing::Never)
        return alone();
      code.callHook(ESPALIER_FRAME(spread),
                    {code.wrap(LLVM::AddressOfOp::create(code, steps.function)),
                     begin, end, code.integer(steps.rowCost),
                     code.integer(steps.sharing == Sharing::InTrees)},
                    alone);
    });
  };
  if (int roster = tree::rosterOf(range); roster >= 0)
    return std::apply(run, placesOf(code, roster, level));
  SmallVector<tree::ConstructorOp> constructors = batch::constructorsOf(range);
  forRows(range.getRow(), constructors, level, usesFamily(range), run);
}

/// The rows of a buffer that some of the schedule's stand for.
static std::pair<Expr, Expr> withCopies(FrameCode &code, Type row, Expr begin,
                                        Expr end) {
  Expr copies = code.count(ESPALIER_FRAME(numCopies));
  if (isa<tree::ExampleType>(row))
    return {begin, max(end, copies)};
  copies = max(copies, code.integer(1));
  return {begin * copies, end * copies};
}

/// Clears only the rows of the constructors and rosters that are read, if that
/// can be told.
void PhaseCode::emitClear(batch::ClearOp op) {
  Value buffer = op.getBuffer();
  if (batch::hasCopies(buffer)) {
    clearCopies(code, buffer);
    return markEnd(code, addStep(code.workspace, op), code.integer(0));
  }
  auto [everywhere, read, rosters] = batch::Readers(buffer);
  Type row = batch::bufferTypeOf(buffer).getRow();
  auto clear = [&](Expr begin, Expr end) {
    if (code.workspace.alikeLanes() && batch::belongsToExample(row))
      std::tie(begin, end) = withCopies(code, row, begin, end);
    if (std::optional<Ptr> flags = addedFlagOf(code, buffer, begin))
      code.clear(*flags, end - begin);
    else
      code.clear(code.rowOf(buffer, begin),
                 (end - begin) * code.rowBytes(buffer));
  };
  if (everywhere || !read.empty() || rosters.empty())
    forRows(row,
            everywhere ? ArrayRef<tree::ConstructorOp>() : read.getArrayRef(),
            Expr(), /*apart=*/false, clear);
  for (int roster : everywhere ? ArrayRef<int>() : rosters.getArrayRef()) {
    auto [begin, end] = placesOf(code, roster, Expr());
    code.loop(begin, end, [&](Expr place) {
      Expr node = code.arrayOf(roster, offsetof(abi::Roster, rows)).row(place);
      clear(node, node + 1);
    });
  }
  markEnd(code, addStep(code.workspace, op), code.integer(0));
}

void PhaseCode::emitDerive(batch::DeriveOp op) {
  int64_t step = addStep(code.workspace, op);
  std::unique_ptr<FrameCode> &packer = packers[op.getBuffer()];
  if (!packer)
    packer = std::make_unique<FrameCode>(code.workspace, op.getLoc(),
                                         "pack_" + std::to_string(step),
                                         FrameCode::Kind::Step);
  code.call(packer->function(),
            {code.frame(), code.integer(0), code.integer(1)});
  markEnd(code, step, code.integer(0));
}

/// Visits the ranges that hold some constructors' nodes, on one level or on
/// all. With no constructors, it is every row of the domain. With `apart`, no
/// range has two constructors.
void PhaseCode::forRows(Type row, ArrayRef<tree::ConstructorOp> constructors,
                        Expr level, bool apart,
                        function_ref<void(Expr, Expr)> run) {
  if (constructors.empty())
    return run(code.integer(0), code.rowCount(row));

  Ptr levelBegin = code.array(ESPALIER_FRAME(levelBegin));
  Expr levels = code.count(ESPALIER_FRAME(numLevels));
  auto numbers = llvm::map_to_vector(constructors, [&](tree::ConstructorOp op) {
    return code.workspace.constructorOf(op);
  });
  llvm::sort(numbers);
  // The nodes of consecutive constructors are one range of rows. Those on a
  // single level are not.
  for (size_t next = 0; next < numbers.size();) {
    int first = numbers[next++], end = first + 1;
    for (; next < numbers.size() && numbers[next] == end; ++next)
      ++end;
    if (!level && !apart) {
      run(levelBegin.row(levels * first), levelBegin.row(levels * end));
      continue;
    }
    code.repeat(end - first, [&](Expr i) {
      Expr place = (i + first) * levels;
      run(levelBegin.row(level ? place + level : place),
          levelBegin.row(level ? place + level + 1 : place + levels));
    });
  }
}

void PhaseCode::emit(Operation *op) {
  code.setLoc(op->getLoc());
  TypeSwitch<Operation *>(op)
      .Case([&](batch::RangeOp range) { emitRange(range, Expr()); })
      .Case([&](batch::ClearOp clear) { emitClear(clear); })
      .Case([&](batch::DeriveOp derive) { emitDerive(derive); })
      .Case([&](batch::LevelsOp loop) {
        if (batch::walksDepthFirst(loop))
          return emitDepthFirst(loop);
        Expr levels = levelsOf(code, loop);
        code.loop(code.integer(0), levels, [&](Expr i) {
          bool up = loop.getDirection() == batch::Direction::Up;
          for (auto range : loop.getOps<batch::RangeOp>())
            emitRange(range, up ? i : levels - 1 - i);
        });
      });
}

void PhaseCode::emitPhase(batch::PhaseOp phase) {
  auto emitSteps = [&] {
    for (Operation &op : phase.getOps())
      emit(&op);
  };
  if (std::optional<abi::Stage> stage = batch::stageOf(phase))
    code.when(code.count(ESPALIER_FRAME(stage)) == static_cast<int64_t>(*stage),
              emitSteps);
  else
    emitSteps();
}

static void convert(batch::ProgramOp source, const BatchToCPUOptions &options,
                    Program &program) {
  Workspace workspace(source, options, program);
  ModuleOp module = workspace.module;
  // The functions have a module to themselves, so that no name can clash with
  // one of the model's.
  OwningOpRef<ModuleOp> output = ModuleOp::create(module.getLoc());
  workspace.output = *output;
  Packers packers;
  declareTiles(source, workspace, program);
  for (batch::Phase pass : {batch::Phase::Forward, batch::Phase::Backward}) {
    PhaseCode code(workspace, source.getLoc(), pass, packers);
    for (auto phase : source.getOps<batch::PhaseOp>())
      if (phase.getPhase() == pass)
        code.emitPhase(phase);
  }
  FrameCode pack(workspace, source.getLoc(), "pack", FrameCode::Kind::Pack);
  emitPacking(pack);
  for (auto &[buffer, packer] : packers)
    emitPacking(*packer, buffer);
  module.getBodyRegion().takeBody(output->getBodyRegion());
}

} // namespace cpu

namespace {
struct BatchToCPU : impl::BatchToCPUBase<BatchToCPU> {
  using Base::Base;

  void runOnOperation() override {
    auto source = tree::onlyOp<batch::ProgramOp>(getOperation());
    if (!source)
      return;
    if (batch::isPlanned(source)) {
      source.emitOpError("is planned for a device");
      return signalPassFailure();
    }
    Program unused;
    cpu::convert(source, {vectorBytes, registers, fuse},
                 program ? *program : unused);
  }

  Program *program = nullptr;
};
} // namespace

std::unique_ptr<Pass> createBatchToCPU(const BatchToCPUOptions &options,
                                       Program &program) {
  auto pass = std::make_unique<BatchToCPU>(options);
  pass->program = &program;
  return pass;
}

} // namespace espalier
