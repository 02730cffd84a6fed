// Moving about the trees of a batch.

#include "Structure.h"

#include "espalier/Dialect/Tree/IR/Describe.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace espalier::codegen {

static Expr constructorOf(FrameAccess &code, Expr node) {
  return code.array(ESPALIER_FRAME(constructor)).row(node);
}

static Expr treeOf(FrameAccess &code, Expr node) {
  return code.array(ESPALIER_FRAME(tree)).row(node);
}

static Expr firstOfTree(FrameAccess &code, Expr tree) {
  return code.array(ESPALIER_FRAME(treeBegin)).row(tree);
}

static Expr rootOfTree(FrameAccess &code, Expr tree) {
  return code.array(ESPALIER_FRAME(preorder)).row(firstOfTree(code, tree));
}

/// The edges of a child field. At a constructor without the field they are some
/// other field's or none, which is harmless: nothing there uses the result.
static Members fieldOf(FrameAccess &code, Operation *op, Expr node,
                       StringAttr field) {
  Expr slot;
  int64_t usual = -1;
  for (auto constructor : tree::constructorsOf(op, op->getOperand(0).getType()))
    for (auto [place, member] :
         llvm::enumerate(tree::nodeFieldsOf(constructor))) {
      if (member.getLabelAttr() != field || std::cmp_equal(place, usual))
        continue;
      Expr own = code.integer(static_cast<int64_t>(place));
      if (!slot)
        usual = static_cast<int64_t>(place);
      slot = slot ? select(constructorOf(code, node) ==
                               code.layout.constructorOf(constructor),
                           own, slot)
                  : own;
    }
  return {code.array(ESPALIER_FRAME(edgeChild)), code.firstEdge(node, slot),
          code.firstEdge(node, slot + 1)};
}

static Members itemsOf(FrameAccess &code, tree::ItemType list, Expr owner) {
  return {{}, code.firstItem(list, owner), code.firstItem(list, owner + 1)};
}

Members membersOf(FrameAccess &code, Operation *op, tree::NodeSet set,
                  Expr node, StringAttr field) {
  if (set == tree::NodeSet::Items)
    return itemsOf(code,
                   code.getType<tree::ItemType>(FlatSymbolRefAttr::get(field)),
                   node);
  if (field)
    return fieldOf(code, op, node, field);
  Ptr preorder = code.array(ESPALIER_FRAME(preorder));
  if (set == tree::NodeSet::Nodes) {
    Expr tree = treeOf(code, node);
    return {preorder, firstOfTree(code, tree), firstOfTree(code, tree + 1)};
  }
  if (set == tree::NodeSet::Children)
    return {code.array(ESPALIER_FRAME(edgeChild)),
            code.firstEdge(node, code.integer(0)),
            code.firstEdge(node + 1, code.integer(0))};

  Expr parent = code.array(ESPALIER_FRAME(parent)).row(node);
  Members family = membersOf(code, op, tree::NodeSet::Children,
                             max(parent, code.integer(0)), {});
  Expr alone = parent < 0, root = firstOfTree(code, treeOf(code, node));
  return {
      {select(alone, preorder.address, family.rows.address), preorder.element},
      select(alone, root, family.begin),
      select(alone, root + 1, family.end)};
}

/// The entry of a datum's pool that a row has.
template <typename Op>
static Expr entryOf(FrameAccess &code, Op op, size_t fields, Expr row) {
  int column = code.layout.columnOf(op.getDatumAttr());
  Ptr entries{code.ofStruct<abi::Field>(fields, column,
                                        offsetof(abi::Field, entry),
                                        code.pointerType()),
              code.getI32Type()};
  // The rows of one node differ in their positions.
  return entries.row(code.layout.schema.columns[column].perPosition
                         ? row
                         : code.fieldIndex(op.getRow().getType(), row));
}

Ptr fieldAddress(FrameAccess &code, tree::FieldOp op, Expr row) {
  size_t fields =
      op.getHeld() ? ESPALIER_FRAME(heldFields) : ESPALIER_FRAME(fields);
  Ptr pool{
      code.ofStruct<abi::Field>(fields, code.layout.columnOf(op.getDatumAttr()),
                                offsetof(abi::Field, pool), code.pointerType()),
      tree::isReal(op.getType()) ? code.layout.real : code.getI64Type()};
  return code.inPool(pool, entryOf(code, op, fields, row),
                     llvm::product_of(tree::shapeOf(op.getType())));
}

static Ptr ofKeys(FrameAccess &code, tree::KeyType key, size_t member,
                  Type element) {
  return {code.ofStruct<abi::Keys>(ESPALIER_FRAME(keys),
                                   code.layout.placeOf(key), member,
                                   code.pointerType()),
          element};
}

static Expr keyOf(FrameAccess &code, tree::KeyType key, Expr node) {
  return ofKeys(code, key, offsetof(abi::Keys, ofNode), code.getI32Type())
      .row(node);
}

static Expr memberIf(FrameAccess &code, Expr present, const Members &set,
                     Expr place, Expr otherwise) {
  return code
      .branch(present, otherwise.type(),
              [&](bool taken) {
                return Exprs{taken ? set.rows.row(place) : otherwise};
              })
      .front();
}

/// The member at a place of a set's array, or `otherwise` outside the set.
static Expr memberAt(FrameAccess &code, const Members &set, Expr place,
                     Expr otherwise) {
  return memberIf(code, (place >= set.begin) & (place < set.end), set, place,
                  otherwise);
}

static Expr placeIn(const Members &field, int64_t position) {
  return (position < 0 ? field.end : field.begin) + position;
}

static Expr childOf(FrameAccess &code, tree::ChildOp op, Expr node) {
  Members field = fieldOf(code, op, node, op.getFieldAttr());
  auto position = static_cast<int64_t>(op.getPosition());
  return memberIf(
      code, field.end - field.begin > (position < 0 ? ~position : position),
      field, placeIn(field, position), node);
}

static Expr neighbourOf(FrameAccess &code, tree::NeighbourOp op, Expr node) {
  tree::Side side = op.getSide();
  if (!op.getOrder()) {
    Members family = membersOf(code, op, tree::NodeSet::Siblings, node, {});
    Expr own = family.begin + code.array(ESPALIER_FRAME(index)).row(node);
    return memberAt(code, family, own + (side == tree::Side::Next ? 1 : -1),
                    node);
  }
  constexpr size_t members[] = {
      offsetof(abi::Order, previous), offsetof(abi::Order, next),
      offsetof(abi::Order, first), offsetof(abi::Order, last)};
  Ptr rows{
      code.ofStruct<abi::Order>(
          ESPALIER_FRAME(orders),
          tree::numberOf<tree::OrderOp>(code.layout.module, *op.getOrder()),
          members[static_cast<int>(side)], code.pointerType()),
      code.getI32Type()};
  if (side <= tree::Side::Next)
    return rows.row(node);
  Expr end = rows.row(treeOf(code, node));
  return select(end < 0, node, end);
}

Expr hasConstructor(FrameAccess &code, Expr node,
                    ArrayRef<tree::ConstructorOp> constructors) {
  Expr own = constructorOf(code, node);
  Expr result = constant(code, code.getI1Type(), false);
  for (tree::ConstructorOp named : constructors)
    result = result | (own == code.layout.constructorOf(named));
  return result;
}

Expr structure(FrameAccess &code, Operation *op, ArrayRef<Expr> operands) {
  const Schema &schema = code.layout.schema;
  Expr row = operands.empty() ? Expr() : operands.front();
  return TypeSwitch<Operation *, Expr>(op)
      .Case([&](tree::ChildOp child) { return childOf(code, child, row); })
      .Case([&](batch::EdgeOp edge) {
        return placeIn(fieldOf(code, op, row, edge.getFieldAttr()),
                       static_cast<int64_t>(edge.getPosition()));
      })
      .Case([&](tree::NeighbourOp other) {
        return neighbourOf(code, other, row);
      })
      // A loop's edge is its place in the array that holds the set.
      .Case([&](tree::OrdinalOp) { return row; })
      .Case([&](tree::PickOp pick) {
        return memberAt(
            code, membersOf(code, op, pick.getSet(), row, pick.getFieldAttr()),
            operands[1], row);
      })
      .Case([&](tree::ParentOp) {
        Expr parent = code.array(ESPALIER_FRAME(parent)).row(row);
        return select(parent < 0, row, parent);
      })
      .Case([&](tree::ItemOp item) {
        Members list = itemsOf(code, item.getType(), row);
        int64_t position = item.getPositionAttr().getInt();
        Expr place = (position < 0 ? list.end : list.begin) + position;
        return zeroUnless((place >= list.begin) & (place < list.end), place);
      })
      .Case([&](tree::OnlyRowOp) { return code.integer(0); })
      .Case([&](tree::RootOp) { return rootOfTree(code, treeOf(code, row)); })
      .Case([&](tree::ExampleOfOp) {
        return treeOf(code, row) / std::max(schema.numTreeSlots, 1);
      })
      .Case([&](tree::ArgumentOp argument) {
        auto field = llvm::find_if(schema.arguments, [&](const FieldDecl &f) {
          return f.name == argument.getField();
        });
        return rootOfTree(code, row * schema.numTreeSlots + field->slot);
      })
      .Case([&](tree::IsOp is) {
        return hasConstructor(code, row,
                              tree::constructorsOf(is, is.getNode().getType(),
                                                   is.getConstructors()));
      })
      .Case([&](tree::SameOp) { return row == operands[1]; })
      .Case([&](tree::CountOp count) {
        Members set =
            membersOf(code, op, count.getSet(), row, count.getFieldAttr());
        return set.end - set.begin;
      })
      .Case([&](tree::MeasureOp place) {
        tree::Measure measure = place.getMeasure();
        return code
            .array(measure == tree::Measure::Index   ? ESPALIER_FRAME(index)
                   : measure == tree::Measure::Depth ? ESPALIER_FRAME(depth)
                                                     : ESPALIER_FRAME(height))
            .row(row);
      })
      .Case([&](tree::HasOp has) {
        return entryOf(code, has, ESPALIER_FRAME(fields), row) != 0;
      })
      .Case([&](tree::KeyOfOp key) {
        Expr own = keyOf(code, key.getType(), row);
        return key.getType().getLeaf() ? max(own, code.integer(0)) : own;
      })
      .Case([&](tree::HasKeyOp test) {
        return keyOf(code, test.getKey(), row) >= 0;
      })
      // The number of a key's row, by which it chooses a matrix.
      .Case([&](UnrealizedConversionCastOp) { return row; })
      .Case<tree::KeyValueOp, tree::KeyNodeOp>([&](auto key) {
        return (ofKeys(code, key.getKey().getType(), offsetof(abi::Keys, value),
                       code.getI64Type()) +
                row)
            .load();
      })
      .Default(Expr());
}

} // namespace espalier::codegen
