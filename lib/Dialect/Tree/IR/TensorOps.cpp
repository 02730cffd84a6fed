// The tensor ops: their verifiers, simplifications and interfaces.

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace espalier;
using namespace espalier::tree;

static ArrayRef<int64_t> sizesOf(Value value) {
  return shapeOf(value.getType());
}

static LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> axes,
                                size_t rank) {
  for (int64_t axis : axes)
    if (axis < 0 || std::cmp_greater_equal(axis, rank) ||
        llvm::count(axes, axis) > 1)
      return op->emitOpError("needs distinct axes below ") << rank;
  return success();
}

/// Checks that `part` is `whole` without some axes.
static LogicalResult verifyDropped(Operation *op, Value whole,
                                   ArrayRef<int64_t> axes, Value part) {
  if (failed(verifyAxes(op, axes, sizesOf(whole).size())))
    return failure();
  SmallVector<int64_t> left;
  for (auto [axis, size] : llvm::enumerate(sizesOf(whole)))
    if (!llvm::is_contained(axes, static_cast<int64_t>(axis)))
      left.push_back(size);
  if (ArrayRef(left) != sizesOf(part))
    return op->emitOpError("has ")
           << part.getType() << ", which is not " << whole.getType()
           << " without the named axes";
  return success();
}

static bool equalButFor(ArrayRef<int64_t> a, ArrayRef<int64_t> b, size_t axis) {
  return a.size() == b.size() && axis < a.size() &&
         a.take_front(axis) == b.take_front(axis) &&
         a.drop_front(axis + 1) == b.drop_front(axis + 1);
}

/// A constant of `type` if `input` is a constant with all elements equal.
static Attribute foldSplat(Attribute input, Type type) {
  if (auto dense = dyn_cast_or_null<SplatElementsAttr>(input))
    input = dense.getSplatValue<Attribute>();
  if (!isa_and_nonnull<FloatAttr>(input))
    return {};
  auto tensor = dyn_cast<ShapedType>(type);
  return tensor ? DenseElementsAttr::get(tensor, input) : input;
}

IndexMap IndexMap::along(ArrayRef<int64_t> axes) {
  return {llvm::to_vector(axes), SmallVector<int64_t>(axes.size())};
}

IndexMap IndexMap::shifted(size_t rank, size_t axis, int64_t offset) {
  IndexMap map = along(otherAxes(rank, {}));
  map.offsets[axis] = offset;
  return map;
}

SmallVector<IndexMap, 1> BroadcastOp::getIndexMaps() {
  return {IndexMap::along(getAxes())};
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = sizesOf(getInput()), to = sizesOf(getResult());
  if (getAxes().size() != from.size())
    return emitOpError("needs a place for each axis of its input");
  if (failed(verifyAxes(*this, getAxes(), to.size())))
    return failure();
  for (auto [size, axis] : llvm::zip(from, getAxes()))
    if (size != to[axis])
      return emitOpError("changes the size of an axis");
  return success();
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  if (getInput().getType() == getType() && llvm::is_sorted(getAxes()))
    return getInput();
  if (auto inner = getInput().getDefiningOp<BroadcastOp>()) {
    setAxes(llvm::map_to_vector(inner.getAxes(),
                                [&](int64_t axis) { return getAxes()[axis]; }));
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  return foldSplat(adaptor.getInput(), getType());
}

/// It has one if it only adds and drops axes of size 1.
SmallVector<IndexMap, 1> ReshapeOp::getIndexMaps() {
  ArrayRef<int64_t> after = sizesOf(getResult());
  SmallVector<int64_t> axes;
  for (int64_t next = 0; int64_t size : sizesOf(getInput())) {
    while (size > 1 && after[next] == 1)
      ++next;
    if (size > 1 && after[next] != size)
      return {};
    axes.push_back(size > 1 ? next++ : -1);
  }
  return {IndexMap::along(axes)};
}

LogicalResult ReshapeOp::verify() {
  if (llvm::product_of(sizesOf(getInput())) !=
      llvm::product_of(sizesOf(getResult())))
    return emitOpError("changes the number of elements");
  return success();
}

OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  if (getInput().getType() == getType())
    return getInput();
  if (auto inner = getInput().getDefiningOp<ReshapeOp>()) {
    getInputMutable().assign(inner.getInput());
    return getResult();
  }
  auto dense = dyn_cast_or_null<DenseElementsAttr>(adaptor.getInput());
  if (dense && isa<ShapedType>(getType()))
    return dense.reshape(cast<ShapedType>(getType()));
  return foldSplat(adaptor.getInput(), getType());
}

SmallVector<IndexMap, 1> SliceOp::getIndexMaps() {
  return {IndexMap::shifted(sizesOf(getInput()).size(), getAxis(),
                            getOffsetAttr().getInt())};
}

LogicalResult SliceOp::verify() {
  ArrayRef<int64_t> from = sizesOf(getInput()), to = sizesOf(getResult());
  if (!equalButFor(from, to, getAxis()))
    return emitOpError("may change only the size of its axis");
  int64_t offset = getOffsetAttr().getInt();
  if (offset < 0 || offset > from[getAxis()] - to[getAxis()])
    return emitOpError("reaches outside its input");
  return success();
}

OpFoldResult SliceOp::fold(FoldAdaptor adaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto concat = getInput().getDefiningOp<ConcatOp>();
  if (concat && concat.getAxis() == getAxis()) {
    uint64_t offset = 0;
    for (Value part : concat.getInputs()) {
      if (offset == getOffset() && part.getType() == getType())
        return part;
      offset += sizesOf(part)[getAxis()];
    }
  }
  return foldSplat(adaptor.getInput(), getType());
}

SmallVector<IndexMap, 1> IndexOp::getIndexMaps() {
  SmallVector<int64_t> axes = otherAxes(sizesOf(getResult()).size(), {});
  axes.insert(axes.begin() + getAxis(), -1);
  IndexMap map = IndexMap::along(axes);
  map.index = getIndex();
  return {map};
}

LogicalResult IndexOp::verify() {
  return verifyDropped(*this, getInput(), getAxisAttr().getInt(), getResult());
}

/// Reads only the indexed part of a parameter.
LogicalResult IndexOp::canonicalize(IndexOp op, PatternRewriter &rewriter) {
  auto param = op.getInput().getDefiningOp<ParamOp>();
  if (!param || op.getAxis() != 0)
    return failure();
  SmallVector<Value> indices(param.getIndices());
  indices.push_back(op.getIndex());
  rewriter.replaceOpWithNewOp<ParamOp>(op, op.getType(), param.getParameter(),
                                       indices, param.getCredit(),
                                       param.getHeld());
  return success();
}

SmallVector<IndexMap, 1> PlaceOp::getIndexMaps() {
  return {IndexMap::along(
      otherAxes(sizesOf(getResult()).size(), getAxisAttr().getInt()))};
}

LogicalResult PlaceOp::verify() {
  return verifyDropped(*this, getResult(), getAxisAttr().getInt(), getInput());
}

SmallVector<IndexMap, 1> ConcatOp::getIndexMaps() {
  SmallVector<IndexMap, 1> maps;
  for (int64_t begin = 0; Value part : getInputs()) {
    maps.push_back(IndexMap::shifted(sizesOf(part).size(), getAxis(), -begin));
    begin += sizesOf(part)[getAxis()];
  }
  return maps;
}

LogicalResult ConcatOp::verify() {
  int64_t total = 0;
  for (Value input : getInputs()) {
    if (!equalButFor(sizesOf(input), sizesOf(getResult()), getAxis()))
      return emitOpError("joins tensors that differ off its axis");
    total += sizesOf(input)[getAxis()];
  }
  if (getInputs().empty() || total != sizesOf(getResult())[getAxis()])
    return emitOpError("has a result of the wrong size");
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getInputs().size() == 1 ? getInputs().front() : OpFoldResult();
}

Nest CollapseOp::getNest() {
  ArrayRef<int64_t> shape = sizesOf(getResult());
  Nest nest = {llvm::to_vector(shape), shape.size(), getCombiner()};
  SmallVector<int64_t> &loops = nest.places.emplace_back();
  for (int64_t next = 0; int64_t size : sizesOf(getInput())) {
    bool dropped = llvm::is_contained(getAxes(), std::ssize(loops));
    loops.push_back(dropped ? std::ssize(nest.shape) : next++);
    if (dropped)
      nest.shape.push_back(size);
  }
  return nest;
}

LogicalResult CollapseOp::verify() {
  if (getAxes().empty())
    return emitOpError("needs an axis");
  return verifyDropped(*this, getInput(), getAxes(), getResult());
}

size_t CumSumOp::getNumParallelAxes() { return sizesOf(getInput()).size() - 1; }

void CumSumOp::computePart(ScalarCode &code, ArrayRef<Expr> leading) {
  int64_t length = sizesOf(getInput()).back();
  code.loop(length, code.real(0), [&](Expr i, const Exprs &soFar) {
    Exprs indices(leading);
    indices.push_back(getReverse() ? length - 1 - i : i);
    Expr sum = soFar[0] + code.read(getInput(), indices);
    code.write(indices, sum);
    return Exprs{sum};
  });
}

std::array<StringRef, 3> ContractOp::getTerms() {
  auto [operands, result] = getSpec().split("->");
  auto [lhs, rhs] = operands.split(',');
  return {lhs, rhs, result};
}

Nest ContractOp::getNest() {
  std::array<StringRef, 3> terms = getTerms();
  std::string letters = terms[2].str();
  Nest nest = {llvm::to_vector(sizesOf(getResult())), letters.size()};
  for (auto [term, operand] : llvm::zip(terms, getOperands())) {
    SmallVector<int64_t> &loops = nest.places.emplace_back();
    for (auto [letter, size] : llvm::zip(term, sizesOf(operand))) {
      if (!llvm::is_contained(letters, letter)) {
        letters += letter;
        nest.shape.push_back(size);
      }
      loops.push_back(static_cast<int64_t>(letters.find(letter)));
    }
  }
  return nest;
}

LogicalResult ContractOp::verify() {
  std::array<StringRef, 3> terms = getTerms();
  std::array<Value, 3> values = {getLhs(), getRhs(), getResult()};
  llvm::SmallDenseMap<char, int64_t> sizes;
  for (auto [term, value] : llvm::zip(terms, values)) {
    if (term.size() != sizesOf(value).size())
      return emitOpError("needs a letter for each axis of ") << value.getType();
    for (auto [letter, size] : llvm::zip(term, sizesOf(value))) {
      if (!llvm::isAlpha(letter) || term.count(letter) > 1 ||
          getSpec().count(letter) < 2)
        return emitOpError("needs each letter at most once in a term, and in "
                           "at least two terms");
      if (sizes.try_emplace(letter, size).first->second != size)
        return emitOpError("gives two sizes to the letter ")
               << StringRef(&letter, 1);
    }
  }
  return success();
}

/// Absorbs the transposition of an operand.
LogicalResult ContractOp::canonicalize(ContractOp op,
                                       PatternRewriter &rewriter) {
  for (unsigned side : {0, 1}) {
    auto transpose = op->getOperand(side).getDefiningOp<BroadcastOp>();
    std::array<StringRef, 3> terms = op.getTerms();
    if (!transpose || transpose.getAxes().size() != terms[side].size())
      continue;
    std::string letters;
    for (int64_t axis : transpose.getAxes())
      letters += terms[side][axis];
    terms[side] = letters;
    rewriter.modifyOpInPlace(op, [&] {
      op.setSpec((terms[0] + "," + terms[1] + "->" + terms[2]).str());
      op->setOperand(side, transpose.getInput());
    });
    return success();
  }
  return failure();
}
