// Assembles the program from sweeps, and carries per-example values from the
// case that computed them to the cases that need them.

#include "Sweeps.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace espalier::frontend {

using mlir::Operation;

static bool isExample(mlir::Value value) {
  return mlir::isa<tree::ExampleType>(value.getType());
}

static bool isFinishedColumn(mlir::Value value) {
  return mlir::isa<tree::ColumnType>(value.getType()) && value.getDefiningOp();
}

CaseBody::CaseBody(Builder &builder, mlir::Type rowType)
    : row(block->addArgument(rowType, builder.locate(builder.here))),
      example(row) {
  if (!isExample(row))
    example = builder.within(
        *block, [&] { return builder.create<tree::ExampleOfOp>(row); });
}

Sweeps::Sweeps(Builder &builder, tree::ProgramOp program,
               const Field *firstTree)
    : builder(builder), program(program), firstTree(firstTree),
      recipes(builder, builder.ops.getType<tree::ExampleType>()) {}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

void Sweeps::addCase(Operation *sweep, CaseBody &body, mlir::ValueRange fills,
                     mlir::ValueRange values) {
  builder.within(*body.block, [&] { builder.create<tree::YieldOp>(values); });
  auto rowCase = builder.within(sweep->getRegion(0).front(), [&] {
    return builder.create<tree::CaseOp>(body.row.getType(), mlir::ArrayAttr(),
                                        fills);
  });
  rowCase.getBody().getBlocks().clear();
  rowCase.getBody().push_back(body.block.release());
}

void Sweeps::append(Operation *sweep, ArrayRef<StringRef> labels) {
  sweep->setAttr(tree::labelsAttrName, builder.ops.getStrArrayAttr(labels));
  mlir::Block &steps = program.getBody().front();
  sweep->moveBefore(&steps, steps.end());
}

static size_t hashOf(tree::MapOp map) {
  using Equivalence = mlir::OperationEquivalence;
  auto hashColumn = [](mlir::Value value) {
    return isFinishedColumn(value) ? mlir::hash_value(value)
                                   : llvm::hash_code(0);
  };
  llvm::hash_code hash(0);
  map.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash,
        Equivalence::computeHash(op, hashColumn, Equivalence::ignoreHashValue,
                                 Equivalence::IgnoreLocations));
  });
  return hash;
}

mlir::ValueRange Sweeps::addMap(CaseBody &body, mlir::ValueRange values,
                                StringRef label) {
  mlir::Type row = body.row.getType();
  llvm::SmallVector<mlir::Type> columns;
  for (mlir::Type value : values.getTypes())
    columns.push_back(tree::ColumnType::get(row, value));
  auto map = builder.within(program.getBody().front(), [&] {
    return builder.create<tree::MapOp>(row, columns);
  });
  addCase(map, body, map.getBody().getArguments(), values);

  size_t hash = hashOf(map);
  for (auto [_, earlier] : llvm::make_range(mapsByHash.equal_range(hash)))
    if (mlir::OperationEquivalence::isRegionEquivalentTo(
            &map.getBody(), &earlier.getBody(),
            mlir::OperationEquivalence::IgnoreLocations)) {
      map.erase();
      return earlier.getColumns();
    }
  mapsByHash.emplace(hash, map);
  append(map, std::vector<StringRef>(columns.size(), label));
  return map.getColumns();
}

bool Sweeps::isPerExample(const Value &value) {
  return llvm::all_of(value.leaves(), [&](const Value *leaf) {
    return leaf->isConstant() || isPerExample(leaf->ir);
  });
}

Value Sweeps::pack(const Value &value, const CaseBody &source) {
  return value.map([&](Value leaf) {
    if (!leaf.isConstant())
      leaf.ir = pack(leaf.ir, source);
    return leaf;
  });
}

Value Sweeps::unpack(const Value &recipe, mlir::Value example) {
  return recipe.map([&](Value leaf) {
    if (!leaf.isConstant())
      leaf.ir = unpack(leaf.ir, example);
    return leaf;
  });
}

void eraseUnused(tree::ProgramOp program) {
  program->walk<mlir::WalkOrder::PreOrder, mlir::ReverseIterator>(
      [](Operation *op) {
        if (op->getNumResults() == 0 || !op->use_empty())
          return mlir::WalkResult::advance();
        op->erase();
        return mlir::WalkResult::skip();
      });
}

//===----------------------------------------------------------------------===//
// Per-example values
//===----------------------------------------------------------------------===//

mlir::Value Sweeps::argument(const Type &node, StringRef name,
                             mlir::Value example) {
  return builder.create<tree::ArgumentOp>(builder.irType(node), example, name);
}

/// What `op`, with its regions, uses from outside. The node that a parameter is
/// credited to does not change its value, so it is left out.
llvm::SmallVector<mlir::Value> Sweeps::inputsOf(Operation *op) {
  llvm::SmallVector<mlir::Value> inputs;
  op->walk([&](Operation *user) {
    builder.spend(1);
    auto read = mlir::dyn_cast<tree::ParamOp>(user);
    for (mlir::Value operand : read ? read.getIndices() : user->getOperands()) {
      Operation *owner = operand.getParentBlock()->getParentOp();
      if (!owner || !op->isAncestor(owner))
        inputs.push_back(operand);
    }
  });
  return inputs;
}

std::optional<Sweeps::Slice> Sweeps::sliceOf(mlir::Value value) {
  Slice slice;
  llvm::DenseSet<Operation *> seen;
  // A value's flag is set once the inputs of its op have been added to the
  // slice.
  std::vector<std::pair<mlir::Value, bool>> stack = {{value, false}};
  while (!stack.empty()) {
    auto [next, ready] = stack.back();
    stack.pop_back();
    if (isExample(next) || isFinishedColumn(next))
      continue;
    Operation *op = next.getDefiningOp();
    if (!op)
      return std::nullopt;
    if (ready) {
      slice.push_back(op);
    } else if (seen.insert(op).second) {
      stack.emplace_back(next, true);
      llvm::SmallVector<mlir::Value> inputs = inputsOf(op);
      for (mlir::Value input : llvm::reverse(inputs))
        stack.emplace_back(input, false);
    }
  }
  return slice;
}

bool Sweeps::isPerExample(mlir::Value value) {
  return sliceOf(value).has_value();
}

static mlir::Block *outermostBlock(mlir::Value value) {
  mlir::Block *block = value.getParentBlock();
  while (Operation *parent = block->getParentOp())
    block = parent->getBlock();
  return block;
}

/// Computes the value again in a map over examples. That is safe even if it was
/// under an `if`, since no op traps.
mlir::Value Sweeps::columnFor(mlir::Value value) {
  CaseBody body(builder, recipes.row.getType());
  mlir::IRMapping mapping;
  std::optional<Slice> slice = sliceOf(value);
  for (Operation *op : *slice) {
    for (mlir::Value input : inputsOf(op))
      if (isExample(input))
        mapping.map(input, body.row);
    builder.within(*body.block, [&] { builder.ops.clone(*op, mapping); });
  }
  // If the node that a parameter was credited to is not in the copy,
  // `--by-node` credits the example's first root.
  body.block->walk([&](tree::ParamOp read) {
    mlir::Value credit = read.getCredit();
    if (credit && outermostBlock(credit) != body.block.get())
      read.getCreditMutable().clear();
  });
  return addMap(body, mapping.lookup(value), "per_example").front();
}

mlir::Value Sweeps::intern(Operation *op) {
  std::vector<const void *> key = {
      op->getName().getAsOpaquePointer(),
      op->getAttrDictionary().getAsOpaquePointer(),
      op->getResult(0).getType().getAsOpaquePointer()};
  for (mlir::Value operand : op->getOperands())
    key.push_back(operand.getAsOpaquePointer());
  auto [known, isNew] = recipesByKey.try_emplace(key, op->getResult(0));
  if (!isNew)
    op->erase();
  return known->second;
}

/// Whether an op needs nothing but the example and finished columns.
static bool isRead(Operation *op) {
  return op->getNumRegions() == 0 &&
         llvm::all_of(op->getOperands(), [](mlir::Value operand) {
           return isExample(operand) || isFinishedColumn(operand);
         });
}

mlir::Value Sweeps::pack(mlir::Value value, const CaseBody &source, int depth) {
  if (isExample(value))
    return recipes.row;
  if (isFinishedColumn(value))
    return value;
  auto add = [&](auto emit) {
    return intern(builder.within(*recipes.block, emit));
  };
  constexpr int deepestRecipe = 8;
  Operation *op = value.getDefiningOp();
  bool cheap = mlir::isa<tree::ParamOp>(op) ||
               (op->hasTrait<tree::MovesElements>() &&
                !op->hasTrait<mlir::OpTrait::VariadicOperands>());
  if (!isRead(op) && (!cheap || depth == deepestRecipe)) {
    mlir::Value column = columnFor(value);
    return add([&] { return builder.create<tree::AtOp>(column, recipes.row); });
  }

  auto read = mlir::dyn_cast<tree::ParamOp>(op);
  mlir::IRMapping mapping;
  for (mlir::Value input : inputsOf(op))
    mapping.map(input, pack(input, source, depth + 1));
  // `--by-node` credits a parameter that an entry point names to the example's
  // first root, at whichever node it is then used.
  mlir::Value credit;
  if (read && firstTree &&
      (read.getCredit() ? isPerExample(read.getCredit())
                        : source.isForExample()))
    credit = add([&] {
      return argument(firstTree->type, firstTree->syntax.name.text, recipes.row)
          .getDefiningOp();
    });
  return add([&] {
    Operation *copy = builder.ops.clone(*op, mapping);
    if (read) {
      auto slot = mlir::cast<tree::ParamOp>(copy).getCreditMutable();
      slot.assign(credit ? mlir::ValueRange(credit) : mlir::ValueRange());
    }
    return copy;
  });
}

mlir::Value Sweeps::unpack(mlir::Value recipe, mlir::Value example) {
  if (isExample(recipe))
    return example;
  if (isFinishedColumn(recipe))
    return recipe;
  builder.spend(1);
  Operation *op = recipe.getDefiningOp();
  mlir::IRMapping mapping;
  for (mlir::Value operand : op->getOperands())
    mapping.map(operand, unpack(operand, example));
  return builder.ops.clone(*op, mapping)->getResult(0);
}

} // namespace espalier::frontend
