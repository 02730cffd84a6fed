// Turns sweeps into steps over the rows of a batch.

#include "espalier/Conversion/Passes.h"
#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/Describe.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier {
#define GEN_PASS_DEF_TREETOBATCH
#include "espalier/Conversion/Passes.h.inc"

namespace {

class Converter {
public:
  explicit Converter(tree::ProgramOp source);
  void convert(Operation *step);

private:
  Value declare(Value store, StringRef name);
  void share(batch::Role role, int64_t number, Value store);
  void openPhase(batch::Phase phase, Location loc);
  void convertAccumulator(tree::AccumulatorOp op);
  void convertEntry(tree::EntryOp op);
  void convertSweep(tree::Sweep sweep);
  void convertCase(tree::CaseOp rowCase);
  void convertAccess(Operation *op);

  ModuleOp module;
  OpBuilder declarations, steps;
  batch::ProgramOp program;
  DenseMap<Value, Value> buffers;
  int64_t numEntries = 0;
  SmallVector<Attribute> sums; ///< By entry point.
};

struct TreeToBatch : impl::TreeToBatchBase<TreeToBatch> {
  void runOnOperation() override;
};

} // namespace

Converter::Converter(tree::ProgramOp source)
    : module(source->getParentOfType<ModuleOp>()), declarations(source),
      steps(source) {
  program = batch::open<batch::ProgramOp>(declarations, source.getLoc(),
                                          source.getReal());
  for (StringRef name : {tree::stopsAttrName, tree::positionsAttrName})
    if (Attribute value = source->getDiscardableAttr(name))
      program->setDiscardableAttr(name, value);
  if (tree::hasAxis(source))
    program->setAttr(tree::perAttrName, declarations.getUnitAttr());
  openPhase(batch::Phase::Forward, source.getLoc());
  declarations.setInsertionPointToStart(&program.getBody().front());
}

void Converter::openPhase(batch::Phase phase, Location loc) {
  steps.setInsertionPointToEnd(&program.getBody().front());
  batch::open<batch::PhaseOp>(steps, loc, phase);
}

static batch::BufferType bufferFor(Value store) {
  return batch::BufferType::get(tree::rowTypeOf(store.getType()),
                                tree::valueTypeOf(store.getType()));
}

Value Converter::declare(Value store, StringRef name) {
  Location loc = NameLoc::get(declarations.getStringAttr(name), store.getLoc());
  return buffers[store] =
             batch::BufferOp::create(declarations, loc, bufferFor(store),
                                     /*local=*/false, /*stacked=*/false);
}

void Converter::share(batch::Role role, int64_t number, Value store) {
  if (store)
    batch::ExportOp::create(declarations, store.getLoc(), role, number,
                            buffers.at(store));
}

void Converter::convertAccumulator(tree::AccumulatorOp op) {
  if (isa<NoneType>(op.getType().getRow())) {
    buffers[op] = batch::GradientOp::create(declarations, op.getLoc(),
                                            bufferFor(op), op.getOfAttr());
    return;
  }
  std::string name = op.getOf() ? ("d" + *op.getOf()).str()
                                : tree::nameOf(op, "adjoint").str();
  batch::ClearOp::create(steps, op.getLoc(), declare(op, name));
  if (!op.getOf())
    return;
  int datum = tree::numberOf<tree::DatumOp>(module, *op.getOf());
  if (datum >= 0)
    share(batch::Role::Input, datum, op);
  else
    share(batch::Role::Contribution,
          tree::numberOf<tree::ParameterOp>(module, *op.getOf()), op);
}

void Converter::convertEntry(tree::EntryOp op) {
  using batch::Role;
  int64_t operand = 0;
  auto shareOperand = [&](Role role, Value column) {
    share(role, numEntries, column);
    for (auto [number, flags] : llvm::enumerate(op.getUndefined()))
      if (column && (*op.getUndefinedOf())[number] == operand)
        share(Role::Undefined, numEntries, flags);
    ++operand;
  };
  for (Value column : op.getValues())
    shareOperand(Role::Value, column);
  shareOperand(Role::Anchor, op.getAnchor());
  shareOperand(Role::Selected, op.getSelected());
  if (Attribute own = op->getDiscardableAttr(tree::sumsAttrName)) {
    sums.push_back(own);
    program->setDiscardableAttr(tree::sumsAttrName, steps.getArrayAttr(sums));
  }
  ++numEntries;
}

void Converter::convertAccess(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto store = [&](Value value, Value target, Value row) {
    if (!value.getDefiningOp<tree::UnreadOp>())
      batch::StoreOp::create(builder, value, buffers.at(target), row);
  };
  if (isa<tree::AttendOp, tree::AttendAdjointOp>(op))
    for (OpOperand &use : op->getOpOperands())
      if (Value buffer = buffers.lookup(use.get()))
        use.set(buffer);
  auto rowCase = dyn_cast<tree::CaseOp>(op->getParentOp());
  if (auto at = dyn_cast<tree::AtOp>(op))
    at->replaceAllUsesWith(
        batch::LoadOp::create(builder, buffers.at(at.getStore()), at.getRow()));
  else if (auto add = dyn_cast<tree::AccumulateOp>(op))
    batch::AddOp::create(builder, add.getValue(),
                         buffers.at(add.getAccumulator()), add.getRow(),
                         add.getIndices());
  else if (auto save = dyn_cast<tree::SaveOp>(op))
    store(save.getValue(), save.getTape(), save.getRow());
  else if (isa<tree::YieldOp>(op) && rowCase)
    for (auto [value, column] :
         llvm::zip(op->getOperands(), rowCase.getFills()))
      store(value, column, rowCase.getRow());
  else
    return;
  op->erase();
}

void Converter::convertCase(tree::CaseOp rowCase) {
  OpBuilder::InsertionGuard guard(steps);
  tree::copyRoster(rowCase,
                   batch::open<batch::RangeOp>(steps, rowCase.getLoc(),
                                               rowCase.getRow().getType(),
                                               rowCase.getConstructorsAttr()));
  rowCase.getBody().walk([&](Operation *op) { convertAccess(op); });
  batch::RowsOp::create(steps, rowCase.getLoc())
      .getBody()
      .takeBody(rowCase.getBody());
}

void Converter::convertSweep(tree::Sweep sweep) {
  bool partial = llvm::any_of(sweep.cases(), [](tree::CaseOp rowCase) {
    return tree::rosterOf(rowCase) >= 0;
  });
  for (auto [number, column] : llvm::enumerate(sweep->getResults())) {
    Value buffer = declare(column, sweep.label(number));
    buffers[sweep.body().getArgument(number)] = buffer;
    // Code that has left its branch may read a row that was never filled, and
    // go on from the node that it finds there.
    if (partial && isa<tree::NodeType>(tree::valueTypeOf(column.getType())))
      batch::ClearOp::create(steps, sweep->getLoc(), buffer);
  }
  bool up = !isa<tree::DescendOp>(sweep.operation()) &&
            !sweep->hasAttr(tree::reversedAttrName);
  OpBuilder::InsertionGuard guard(steps);
  if (!isa<tree::MapOp>(sweep.operation()))
    batch::open<batch::LevelsOp>(steps, sweep->getLoc(),
                                 up ? batch::Direction::Up
                                    : batch::Direction::Down);
  for (tree::CaseOp rowCase : sweep.cases())
    convertCase(rowCase);
}

void Converter::convert(Operation *step) {
  using batch::Role;
  if (tree::Sweep sweep = step)
    return convertSweep(sweep);
  TypeSwitch<Operation *>(step)
      .Case([&](tree::AccumulatorOp op) { convertAccumulator(op); })
      .Case([&](tree::TapeOp op) { declare(op, "saved"); })
      .Case([&](tree::DeriveOp op) {
        batch::DeriveOp::create(steps, op.getLoc(), op.getParameterAttr(),
                                buffers.at(op.getColumn()));
      })
      .Case([&](tree::EntryOp op) { convertEntry(op); })
      .Case([&](tree::SeedOp op) {
        openPhase(batch::Phase::Backward, op.getLoc());
        for (Value seed : op.getSeeds()) {
          bool real = tree::isReal(tree::valueTypeOf(seed.getType()));
          declare(seed, real ? "seed" : "seeded");
          share(real ? Role::Seed : Role::Seeded, 0, seed);
        }
      })
      .Case([&](arith::ConstantOp op) {
        op->replaceAllUsesWith(declarations.clone(*op));
      });
}

void TreeToBatch::runOnOperation() {
  auto source = tree::onlyOp<tree::ProgramOp>(getOperation());
  if (!source)
    return;
  for (auto request : source.getOps<tree::GradientOp>()) {
    request.emitOpError("must first be expanded by --tree-adjoint");
    return signalPassFailure();
  }
  for (auto recurrence : source.getOps<tree::RecurOp>())
    if (!source->hasAttr(tree::stopsAttrName)) {
      recurrence.emitOpError("must first be planned by --tree-plan-rosters");
      return signalPassFailure();
    }
  Converter converter(source);
  for (Operation &step : source.getOps())
    converter.convert(&step);
  source.erase();
}

} // namespace espalier
