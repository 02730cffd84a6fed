// Questions about a module's declarations and about the shape of its program.

#include "espalier/Dialect/Tree/IR/Queries.h"
#include "espalier/Dialect/Tree/Functions/Functions.h"
#include "espalier/Dialect/Tree/IR/Keyed.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace espalier::tree {

SmallVector<ConstructorOp> constructorsOf(Operation *from, Type row,
                                          ArrayAttr names) {
  auto node = dyn_cast<NodeType>(row);
  TypeOp type = node ? lookup<TypeOp>(from, node.getTree()) : TypeOp();
  if (!type)
    return {};
  auto all = type.getBody().getOps<ConstructorOp>();
  if (!names)
    return llvm::to_vector(all);
  llvm::SmallDenseSet<Attribute> wanted(names.begin(), names.end());
  return llvm::filter_to_vector(all, [&](ConstructorOp op) {
    return wanted.contains(op.getLabelAttr());
  });
}

SmallVector<ConstructorOp> constructorsOf(CaseOp rowCase) {
  return constructorsOf(rowCase, rowCase.getRow().getType(),
                        rowCase.getConstructorsAttr());
}

SmallVector<MemberOp> nodeFieldsOf(Operation *owner) {
  SmallVector<MemberOp> fields;
  for (MemberOp member : owner->getRegion(0).getOps<MemberOp>())
    if (lookup<TypeOp>(member, member.getTargetAttr()))
      fields.push_back(member);
  return fields;
}

bool lists(ArrayAttr names, StringRef name) {
  return names && llvm::is_contained(names.getAsValueRange<StringAttr>(), name);
}

LogicalResult verifyConstructors(Operation *op, Type row, ArrayAttr names) {
  if (names.empty() && !isa<IsOp>(op))
    return op->emitOpError("lists no constructor");
  llvm::SmallDenseSet<Attribute> found;
  for (ConstructorOp constructor : constructorsOf(op, row, names))
    found.insert(constructor.getLabelAttr());
  for (auto name : names.getAsRange<StringAttr>())
    if (!found.contains(name))
      return op->emitOpError("names \"")
             << name.getValue() << "\", which is not a constructor of " << row;
  return success();
}

Type ownerOf(Operation *from, ItemType item) {
  auto datum = lookup<DatumOp>(from, item.getDatum());
  return datum && datum.getList() ? datum.getType().getRow() : Type();
}

Type memberOf(NodeSet set, Type owner, StringAttr field) {
  if (set != NodeSet::Items || !field)
    return owner;
  return ItemType::get(owner.getContext(), FlatSymbolRefAttr::get(field));
}

LogicalResult verifyPart(Operation *op, Type whole, size_t indices, Type part) {
  ArrayRef<int64_t> shape = shapeOf(whole);
  if (indices > shape.size() ||
      part !=
          typeWithShape(getElementTypeOrSelf(whole), shape.drop_front(indices)))
    return op->emitOpError("has ") << part << ", which is not " << whole
                                   << " at " << indices << " leading indices";
  return success();
}

LogicalResult verifyDerivation(Operation *op, FlatSymbolRefAttr name, Type row,
                               Type value) {
  auto parameter = lookup<ParameterOp>(op, name);
  bool keyed = isa<KeyType>(row) && !isa<DeriveOp>(op);
  if (!parameter || !parameter.getDerived() ||
      parameter.getType() != (keyed ? tableOf(value) : value) ||
      !(keyed || isa<OnceType>(row)))
    return op->emitOpError(
        "needs a derived parameter, and one row of its type");
  return success();
}

Type Sweep::row() const {
  return cast<TypeAttr>(*op->getInherentAttr("row")).getValue();
}

StringRef Sweep::label(unsigned column) const {
  auto labels = op->getAttrOfType<ArrayAttr>(labelsAttrName);
  if (labels && column < labels.size())
    if (auto label = dyn_cast<StringAttr>(labels[column]))
      return label;
  return "column";
}

void Sweep::setLabels(ArrayRef<StringRef> labels) const {
  op->setAttr(labelsAttrName, Builder(op).getStrArrayAttr(labels));
}

SmallVector<Sweep> sweepsOf(ProgramOp program) {
  SmallVector<Sweep> sweeps;
  for (Operation &op : program.getOps())
    if (Sweep sweep = &op)
      sweeps.push_back(sweep);
  return sweeps;
}

bool fillsInGroups(Sweep sweep) {
  DenseMap<Value, CaseOp> firstFillers;
  for (CaseOp rowCase : sweep.cases())
    for (Value column : rowCase.getFills())
      if (!llvm::equal(firstFillers.try_emplace(column, rowCase)
                           .first->second.getFills(),
                       rowCase.getFills()))
        return false;
  return true;
}

Value finishedColumn(Value column) {
  if (auto argument = dyn_cast<BlockArgument>(column))
    if (Sweep sweep = argument.getOwner()->getParentOp())
      return sweep->getResult(argument.getArgNumber());
  return column;
}

ValueRange takersOf(Operation *yield) {
  if (auto rowCase = dyn_cast<CaseOp>(yield->getParentOp()))
    return rowCase.getFills();
  return yield->getParentOp()->getResults();
}

Value columnBehind(Operation *op) {
  auto param = dyn_cast<ParamOp>(op);
  if (auto program = param ? op->getParentOfType<ProgramOp>() : ProgramOp())
    for (auto derive : program.getOps<DeriveOp>())
      if (derive.getParameterAttr() == param.getParameterAttr())
        return derive.getColumn();
  return {};
}

SmallVector<Value> inputsOf(Value value) {
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return {};
  Operation *op = result.getOwner();
  unsigned number = result.getResultNumber();
  auto inputs = llvm::map_to_vector(op->getOperands(), finishedColumn);
  if (Value column = columnBehind(op))
    inputs.push_back(column);
  if (Sweep sweep = op) {
    for (OpOperand &use : sweep.body().getArgument(number).getUses())
      if (auto filler = dyn_cast<CaseOp>(use.getOwner()))
        inputs.push_back(
            filler.getBody().front().back().getOperand(use.getOperandNumber()));
    return inputs;
  }
  for (Region &region : op->getRegions())
    inputs.push_back(region.front().back().getOperand(number));
  return inputs;
}

bool isDifferentiated(FieldOp field) {
  return llvm::any_of(field->getParentOfType<ProgramOp>().getOps<GradientOp>(),
                      [&](GradientOp request) {
                        return llvm::is_contained(request.getWrt(),
                                                  field.getDatumAttr());
                      });
}

bool isCostly(Operation *op) {
  const ElementFunction *function = functionOf(op);
  return function ? function->costly : op->hasTrait<Costly>();
}

int64_t visitsOf(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto reduction = dyn_cast<Reduction>(user))
    return llvm::product_of(reduction.getNest().shape);
  int64_t visits = llvm::product_of(shapeOf(use.get().getType()));
  auto indexing = dyn_cast<Indexing>(user);
  auto maps = indexing ? indexing.getIndexMaps() : SmallVector<IndexMap, 1>();
  if (maps.size() == 1)
    for (auto [axis, size] :
         llvm::enumerate(shapeOf(user->getResult(0).getType())))
      if (!llvm::is_contained(maps[0].axes, static_cast<int64_t>(axis)))
        visits *= size;
  return visits;
}

Weight asWeight(Value value) {
  size_t rank = shapeOf(value.getType()).size();
  if (auto param = value.getDefiningOp<ParamOp>(); param && rank > 1)
    return {value, param};
  auto part = value.getDefiningOp<SliceOp>();
  Weight weight = part && rank == 2 ? asWeight(part.getInput()) : Weight();
  if (weight) {
    weight.value = value;
    weight.corner.resize(rank);
    weight.corner[part.getAxis()] += part.getOffsetAttr().getInt();
  }
  return weight;
}

Weight weightOf(ContractOp product) {
  // If both are weights, it is the one that more rows share: not a table's, and
  // of more axes.
  auto merit = [](ParamOp param) {
    auto declared = lookup<ParameterOp>(param, param.getParameterAttr());
    return std::pair(!declared.getVocabulary(),
                     shapeOf(param.getType()).size());
  };
  Weight lhs = asWeight(product.getLhs()), rhs = asWeight(product.getRhs());
  return !lhs || (rhs && merit(rhs.param) > merit(lhs.param)) ? rhs : lhs;
}

ReduceOp childLoopOf(Value row) {
  auto loop = dyn_cast<ReduceOp>(row.getParentBlock()->getParentOp());
  return loop && isa<BlockArgument>(row) && loop.getSet() == NodeSet::Children
             ? loop
             : ReduceOp();
}

/// The node whose sibling, or previous or next node, a value is; or null.
static Value besideOf(Value node) {
  if (auto neighbour = node.getDefiningOp<NeighbourOp>())
    return neighbour.getSide() <= Side::Next ? neighbour.getNode() : Value();
  auto loop = dyn_cast<ReduceOp>(node.getParentBlock()->getParentOp());
  return loop && isa<BlockArgument>(node) && loop.getSet() == NodeSet::Siblings
             ? Value(loop.getNode())
             : Value();
}

unsigned relationTo(Value node, Value origin) {
  // Each state is a node on the way back to the origin, with the directions
  // that were stepped in after it.
  llvm::SetVector<std::pair<Value, unsigned>> states;
  states.insert({node, 0});
  unsigned relation = 0;
  for (size_t next = 0; next < states.size(); ++next) {
    auto [value, steps] = states[next];
    Operation *op = value.getDefiningOp();
    if (value == origin) {
      relation |= !steps ? Itself : llvm::popcount(steps) > 1 ? Around : steps;
    } else if (ReduceOp loop = childLoopOf(value)) {
      states.insert({loop.getNode(), steps | Below});
    } else if (Value beside = besideOf(value)) {
      states.insert({beside, steps | Around});
    } else if (isa_and_nonnull<ChildOp, ParentOp>(op)) {
      states.insert(
          {op->getOperand(0), steps | (isa<ChildOp>(op) ? Below : Above)});
    } else if (isa_and_nonnull<arith::SelectOp>(op)) {
      for (Value side : op->getOperands().drop_front())
        states.insert({side, steps});
    } else if (isa_and_nonnull<scf::IfOp>(op)) {
      unsigned number = cast<OpResult>(value).getResultNumber();
      for (Region &branch : op->getRegions())
        states.insert({branch.front().back().getOperand(number), steps});
    } else {
      relation |= Elsewhere;
    }
  }
  return relation;
}

Value privateRowOf(Operation *op) {
  Operation *parent = op->getParentOp();
  while (isa<scf::IfOp>(parent))
    parent = parent->getParentOp();
  auto loop = dyn_cast<ReduceOp>(parent);
  if (!loop)
    return parent->getRegion(0).getArgument(0);
  if (loop.getNode() != privateRowOf(loop))
    return {};
  return loop.getSet() == NodeSet::Children ? loop.getEdge()
         : loop.getSet() == NodeSet::Items  ? loop.getMember()
                                            : Value();
}

StringRef nameOfRow(Type row) {
  return isa<NodeType>(row)      ? "n"
         : isa<ExampleType>(row) ? "e"
         : isa<KeyType>(row)     ? "key"
                                 : "row";
}

StringRef nameOf(Operation *op, StringRef otherwise) {
  auto named = dyn_cast<NameLoc>(op->getLoc());
  return named ? named.getName().getValue() : otherwise;
}

} // namespace espalier::tree
