// What it takes to lift a product out of row-wise code.

#include "MatrixSteps.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Rosters.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace espalier::batch {

Value newBuffer(Operation *near, StringRef name, Value row, Type value,
                bool stacked) {
  auto program = near->getParentOfType<ProgramOp>();
  OpBuilder builder(*program.getOps<PhaseOp>().begin());
  return BufferOp::create(
      builder, NameLoc::get(builder.getStringAttr(name), near->getLoc()),
      BufferType::get(row.getType(), value), /*local=*/false, stacked);
}

Held findHeld(Value value, Operation *user, bool stacked) {
  Value row = tree::privateRowOf(user);
  if (auto load = value.getDefiningOp<LoadOp>();
      load && load.getRow() == row && isStacked(load.getBuffer()) == stacked)
    return {load.getBuffer(), load};
  for (Operation *other : value.getUsers())
    if (auto store = dyn_cast<StoreOp>(other))
      if (store.getValue() == value && store.getRow() == row &&
          isStacked(store.getBuffer()) == stacked &&
          store->getBlock()->findAncestorOpInBlock(*user))
        return {store.getBuffer(), store};
  return {};
}

Held hold(OpBuilder &builder, Value value, Operation *user, StringRef name,
          bool stacked) {
  if (Held held = findHeld(value, user, stacked); held.buffer)
    return held;
  Value row = tree::privateRowOf(user);
  Value buffer = newBuffer(user, name, row, value.getType(), stacked);
  return {buffer, StoreOp::create(builder, user->getLoc(), value, buffer, row)};
}

/// If another branch has a buffer for nothing but a value, this moves its store
/// to where the value is computed, so that it serves both.
static void shareWithBranch(Value value, Value row, bool stacked) {
  Operation *source = value.getDefiningOp();
  if (!source || !source->getParentOfType<RowsOp>() ||
      tree::privateRowOf(source) != row)
    return;
  for (Operation *user : value.getUsers()) {
    auto store = dyn_cast<StoreOp>(user);
    if (!store || store.getRow() != row ||
        isStacked(store.getBuffer()) != stacked ||
        llvm::any_of(store.getBuffer().getUsers(), [&](Operation *other) {
          return other != store && !isa<LoadOp, ProductOp, OuterSumOp>(other);
        }))
      continue;
    return store->moveAfter(source);
  }
}

Held holdOperand(OpBuilder &builder, Value value, Operation *user,
                 StringRef name, bool stacked) {
  if (!findHeld(value, user, stacked).buffer)
    shareWithBranch(value, tree::privateRowOf(user), stacked);
  return hold(builder, value, user, name, stacked);
}

std::optional<Factoring> Factoring::of(StringRef matrix, StringRef a,
                                       StringRef b) {
  Factoring letters;
  for (char letter : matrix) {
    if (a.contains(letter) && b.contains(letter))
      return std::nullopt;
    (a.contains(letter) ? letters.ofA : letters.ofB) += letter;
  }
  for (char letter : a)
    if (!matrix.contains(letter))
      letters.stack += letter;
  letters.aLeads = matrix == letters.ofA + letters.ofB;
  if (letters.ofA.empty() || letters.ofB.empty() ||
      (!letters.aLeads && matrix != letters.ofB + letters.ofA))
    return std::nullopt;
  return letters;
}

bool areTooNarrow(const Factoring &letters, Type a, Type b) {
  return !letters.stack.empty() &&
         std::min(tree::shapeOf(a).back(), tree::shapeOf(b).back()) <
             costs::leastStackedWidth;
}

/// For each letter of `term`, its place in `order`.
static SmallVector<int64_t> placesOf(StringRef term, StringRef order) {
  return llvm::map_to_vector(term, [&](char letter) {
    return static_cast<int64_t>(order.find(letter));
  });
}

/// A type whose axes have the letters `term`, with those of `order` instead.
static Type reordered(Type type, StringRef term, StringRef order) {
  return tree::typeWithShape(
      getElementTypeOrSelf(type),
      llvm::map_to_vector(placesOf(order, term), [&](int64_t axis) {
        return tree::shapeOf(type)[axis];
      }));
}

Type stackedType(Type type, StringRef term, StringRef stack, StringRef vector) {
  if (stack.empty())
    return reordered(type, term, vector);
  auto sizeOf = [&](StringRef letters) {
    return llvm::product_of(tree::shapeOf(reordered(type, term, letters)));
  };
  return RankedTensorType::get({sizeOf(stack), sizeOf(vector)},
                               getElementTypeOrSelf(type));
}

Value stacked(Emitter &builder, Value value, StringRef term, StringRef stack,
              StringRef vector) {
  std::string order = (stack + vector).str();
  return tree::broadcast(Expr(builder, value),
                         reordered(value.getType(), term, order),
                         placesOf(term, order))
      .convert<tree::ReshapeOp>(
          stackedType(value.getType(), term, stack, vector));
}

Value unstacked(Emitter &builder, Value value, Type type, StringRef term,
                StringRef stack, StringRef vector) {
  std::string order = (stack + vector).str();
  return tree::broadcast(
      Expr(builder, value)
          .convert<tree::ReshapeOp>(reordered(type, term, order)),
      type, placesOf(order, term));
}

/// Whether an op runs for every row of its range, or for all their edges or
/// items.
static bool runsForAll(Operation *op) {
  auto loop = dyn_cast<tree::ReduceOp>(op->getParentOp());
  if (!loop)
    return isa<RowsOp>(op->getParentOp());
  if (loop.getField() && loop.getSet() == tree::NodeSet::Children)
    for (tree::ConstructorOp constructor :
         constructorsOf(op->getParentOfType<RangeOp>()))
      for (tree::MemberOp member : tree::nodeFieldsOf(constructor))
        if (member.getLabelAttr() != loop.getFieldAttr())
          return false;
  return runsForAll(loop);
}

/// Makes every row, edge or item start out as taking no part.
static void leaveAllOut(RowsOp rows, Value choice) {
  Emitter builder(rows.getLoc(), rows.getContext());
  builder.setInsertionPointToStart(&rows.getBody().front());
  Value row = rows.getRow();
  if (Type domain = bufferTypeOf(choice).getRow(); domain != row.getType()) {
    auto list = dyn_cast<tree::ItemType>(domain);
    auto loop = tree::ReduceOp::create(
        builder, list ? tree::NodeSet::Items : tree::NodeSet::Children, row,
        list ? list.getDatum().getAttr() : StringAttr(),
        ArrayRef<tree::Combiner>(), TypeRange());
    builder.setInsertionPointToStart(&loop.getBody().front());
    builder.setInsertionPoint(tree::YieldOp::create(builder, ValueRange()));
    row = list ? loop.getMember() : loop.getEdge();
  }
  StoreOp::create(builder, constant(builder, builder.getI64Type(), -1), choice,
                  row);
}

Choice choose(Operation *user, ValueRange indices, ArrayRef<int64_t> shape) {
  Emitter builder(user->getLoc(), user);
  Expr number = constant(builder, builder.getI64Type(), 0);
  Choice choice;
  for (auto [index, size] : llvm::zip(indices, shape)) {
    Expr above = Expr(builder, index).apply<arith::MaxSIOp>(like(number, 0));
    // Only the step that takes the choice knows a table's size.
    if (ShapedType::isDynamic(size)) {
      number = above;
      continue;
    }
    number =
        number * size + above.apply<arith::MinSIOp>(like(number, size - 1));
    choice.count *= size;
  }
  if (ShapedType::isDynamicShape(shape)) {
    choice.count = -1;
  } else if (std::optional<int64_t> fixed =
                 getConstantIntValue(Value(number))) {
    choice = {{}, {}, *fixed, 1};
    if (runsForAll(user))
      return choice;
    number = like(number, 0);
  }
  Value row = tree::privateRowOf(user);
  choice.buffer = newBuffer(user, "choice", row, number.type());
  choice.store = StoreOp::create(builder, number, choice.buffer, row);
  if (!runsForAll(user))
    leaveAllOut(user->getParentOfType<RowsOp>(), choice.buffer);
  return choice;
}

void openAfterSweep(OpBuilder &builder, Operation *op) {
  auto range = op->getParentOfType<RangeOp>();
  auto levels = range->getParentOfType<LevelsOp>();
  builder.setInsertionPointAfter(levels ? levels : range.getOperation());
  tree::copyRoster(range, open<RangeOp>(builder, op->getLoc(), range.getRow(),
                                        range.getConstructorsAttr()));
}

StringRef obstacleTo(Operation *op, Type parameter, bool sorted) {
  if (!sorted && !cast<ShapedType>(parameter).hasStaticShape())
    return "each word has a matrix of its own";
  if (!tree::privateRowOf(op))
    return "it is in a loop over other nodes than the node's own children";
  return {};
}

} // namespace espalier::batch
