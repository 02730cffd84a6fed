// Turns a batch program into functions: its phases, with their level loops, and
// one for each step.

#include "Steps.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier {
#define GEN_PASS_DEF_BATCHTOCPU
#include "espalier/Conversion/Passes.h.inc"

namespace cpu {

/// What a piece of a range may hold in its products' inputs and outputs, so
/// that they pass from step to step in the second-level cache.
static constexpr int64_t pieceBytes = int64_t{384} * 1024;

namespace {

/// Writes `forward` or `backward`.
class PhaseCode {
public:
  PhaseCode(Workspace &workspace, Location loc, batch::Phase phase)
      : code(workspace, loc, stringifyPhase(phase), FrameCode::Kind::Phase) {}
  void emit(Operation *op);

private:
  void emitRange(batch::RangeOp range, Expr level);
  LLVM::LLVMFuncOp emitStep(Operation *step);
  int64_t rowsInPiece(batch::RangeOp range);

  FrameCode code;
  int64_t numSteps = 0;
};

} // namespace

LLVM::LLVMFuncOp PhaseCode::emitStep(Operation *step) {
  std::string name = llvm::formatv("{0}_{1}_{2}", code.function().getName(),
                                   numSteps++, step->getName().stripDialect());
  FrameCode body(code.workspace, step->getLoc(), name, FrameCode::Kind::Step);
  TypeSwitch<Operation *>(step)
      .Case([&](batch::RowsOp op) { emitRows(body, op); })
      .Case([&](batch::ProductOp op) { emitProduct(body, op); })
      .Case([&](batch::OuterSumOp op) { emitOuterSum(body, op); });
  return body.function();
}

/// 0 if the range is best left whole.
int64_t PhaseCode::rowsInPiece(batch::RangeOp range) {
  int64_t bytes = 0, matrices = 1;
  for (auto product : range.getOps<batch::ProductOp>()) {
    bytes += code.workspace.layoutOf(product.getInput()).rowBytes +
             code.workspace.layoutOf(product.getOutput()).rowBytes;
    matrices = std::max(matrices, static_cast<int64_t>(product.getCount()));
  }
  if (!bytes)
    return 0;
  // Every piece reads all the weights, so each matrix needs a few tiles of
  // rows.
  int64_t tile = code.machine.tileRows;
  return std::max(std::min<int64_t>(pieceBytes / bytes / tile, 64),
                  4 * matrices) *
         tile;
}

void PhaseCode::emitRange(batch::RangeOp range, Expr level) {
  auto steps = llvm::map_to_vector(
      range.getOps(), [&](Operation &step) { return emitStep(&step); });
  auto runSteps = [&](Expr begin, Expr end) {
    for (LLVM::LLVMFuncOp step : steps)
      code.call(step, {code.frame(), begin, end});
  };
  int64_t most = rowsInPiece(range);
  auto run = [&](Expr begin, Expr end) {
    code.when(begin < end, [&] {
      if (most)
        code.pieces(begin, end, most, code.machine.tileRows, runSteps);
      else
        runSteps(begin, end);
    });
  };
  if (!isa<tree::NodeType>(range.getRow()))
    return run(code.integer(0), code.rowCount(range.getRow()));

  Ptr levelBegin = code.array(ESPALIER_FRAME(levelBegin));
  Expr levels = code.count(ESPALIER_FRAME(numLevels));
  auto numbers = llvm::map_to_vector(
      batch::constructorsOf(range),
      [&](tree::ConstructorOp op) { return code.workspace.constructorOf(op); });
  // Constructors in a row have all their nodes in a row, but not one level's.
  for (size_t next = 0; next < numbers.size();) {
    int first = numbers[next++], end = first + 1;
    for (; next < numbers.size() && numbers[next] == end; ++next)
      ++end;
    if (!level) {
      run(levelBegin.row(levels * first), levelBegin.row(levels * end));
      continue;
    }
    code.repeat(end - first, [&](Expr i) {
      Expr place = (i + first) * levels + level;
      run(levelBegin.row(place), levelBegin.row(place + 1));
    });
  }
}

void PhaseCode::emit(Operation *op) {
  code.setLoc(op->getLoc());
  TypeSwitch<Operation *>(op)
      .Case([&](batch::RangeOp range) { emitRange(range, Expr()); })
      .Case([&](batch::ClearOp clear) {
        Value buffer = clear.getBuffer();
        code.clear(code.rowOf(buffer, code.integer(0)),
                   code.rowCount(batch::bufferTypeOf(buffer).getRow()) *
                       code.rowBytes(buffer));
      })
      .Case([&](batch::LevelsOp loop) {
        Expr levels = code.count(ESPALIER_FRAME(numLevels));
        code.loop(code.integer(0), levels, [&](Expr i) {
          bool up = loop.getDirection() == batch::Direction::Up;
          for (auto range : loop.getOps<batch::RangeOp>())
            emitRange(range, up ? i : levels - 1 - i);
        });
      });
}

static void convert(batch::ProgramOp source, const BatchToCPUOptions &options,
                    Program &program) {
  Workspace workspace(source, options, program);
  ModuleOp module = workspace.module;
  // The functions have a module to themselves, so that no name can clash with
  // one of the model's.
  OwningOpRef<ModuleOp> output = ModuleOp::create(module.getLoc());
  workspace.output = *output;
  for (batch::Phase phase : {batch::Phase::Forward, batch::Phase::Backward}) {
    PhaseCode code(workspace, source.getLoc(), phase);
    for (auto steps : source.getOps<batch::PhaseOp>())
      if (steps.getPhase() == phase)
        for (Operation &op : steps.getOps())
          code.emit(&op);
  }
  FrameCode pack(workspace, source.getLoc(), "pack", FrameCode::Kind::Pack);
  emitPacking(pack);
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
