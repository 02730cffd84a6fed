// Registers the batch dialect, with its syntax and verifiers.

#include "espalier/Dialect/Batch/IR/Batch.h"

#include "espalier/Dialect/Batch/Analysis/Positions.h"

#include "espalier/Dialect/Tree/IR/Keyed.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace espalier;
using namespace espalier::batch;
using tree::parseDomain;
using tree::printDomain;

static ParseResult parseRowDomain(OpAsmParser &parser, TypeAttr &row) {
  Type type;
  if (parseDomain(parser, type))
    return failure();
  row = TypeAttr::get(type);
  return success();
}

static void printRowDomain(OpAsmPrinter &printer, Operation *, TypeAttr row) {
  printDomain(printer, row.getValue());
}

#include "espalier/Dialect/Batch/IR/BatchDialect.cpp.inc"
#include "espalier/Dialect/Batch/IR/BatchEnums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "espalier/Dialect/Batch/IR/BatchTypes.cpp.inc"
#define GET_OP_CLASSES
#include "espalier/Dialect/Batch/IR/BatchOps.cpp.inc"

void BatchDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "espalier/Dialect/Batch/IR/BatchOps.cpp.inc"
      >();
}

bool batch::isTable(Value buffer) {
  return ShapedType::isDynamicShape(
      tree::shapeOf(bufferTypeOf(buffer).getValue()));
}

bool batch::isStacked(Value buffer) {
  auto op = buffer.getDefiningOp<BufferOp>();
  return op && op.getStacked();
}

bool batch::isWeightGradient(Value buffer) {
  return isa<NoneType, tree::OnceType>(bufferTypeOf(buffer).getRow());
}

int64_t batch::vectorsOf(Value buffer) {
  return isStacked(buffer)
             ? tree::shapeOf(bufferTypeOf(buffer).getValue()).front()
             : 1;
}

int64_t batch::widthOf(Value buffer) {
  return llvm::product_of(tree::shapeOf(bufferTypeOf(buffer).getValue())
                              .drop_front(isStacked(buffer)));
}

bool batch::isPlanned(ProgramOp program) {
  return program.walk([](KernelOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

SmallVector<tree::ConstructorOp> batch::constructorsOf(RangeOp range) {
  return tree::constructorsOf(range, range.getRow(),
                              range.getConstructorsAttr());
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void BufferOp::getAsmResultNames(OpAsmSetValueNameFn name) {
  name(getResult(), tree::nameOf(*this, "buffer"));
}

LogicalResult BufferOp::verify() {
  if (isa<NoneType>(getType().getRow()))
    return emitOpError("needs rows; only a gradient is shared");
  if (getStacked() && tree::shapeOf(getType().getValue()).size() != 2)
    return emitOpError("is stacked, so it holds matrices");
  auto ranges = llvm::map_range((*this)->getUsers(), [](Operation *user) {
    return user->getParentOfType<RangeOp>();
  });
  if (getLocal() &&
      (!llvm::all_equal(ranges) || llvm::is_contained(ranges, RangeOp())))
    return emitOpError("is local, but is used outside one range");
  return success();
}

void GradientOp::getAsmResultNames(OpAsmSetValueNameFn name) {
  name(getResult(), ("d" + getParameter()).str());
}

LogicalResult GradientOp::verify() {
  auto parameter = tree::lookup<tree::ParameterOp>(*this, getParameterAttr());
  if (!parameter || !isa<NoneType>(getType().getRow()) ||
      getType().getValue() != parameter.getType())
    return emitOpError("must be shared, with the type of a parameter");
  return success();
}

LogicalResult ExportOp::verify() {
  Type row = getBuffer().getType().getRow();
  if (!isa<tree::NodeType, tree::ExampleType>(row) &&
      !(getRole() == Role::Input && isa<tree::ItemType>(row)))
    return emitOpError("needs a buffer of nodes or of examples");
  auto before = dyn_cast_or_null<ExportOp>((*this)->getPrevNode());
  if (getRole() == Role::Undefined &&
      (!before || before.getRole() > Role::Selected ||
       before.getNumber() != getNumber()))
    return emitOpError("must follow the export that it is about");
  return success();
}

LogicalResult AddOp::verify() {
  BufferType type = getBuffer().getType();
  if (isa<NoneType>(type.getRow()) == static_cast<bool>(getRow()))
    return emitOpError("needs a row exactly if the buffer is not shared");
  return tree::verifyPart(*this, type.getValue(), getIndices().size(),
                          getValue().getType());
}

LogicalResult EdgeOp::verify() {
  return tree::verifyChildField(*this, getNode().getType(), getField());
}

LogicalResult SegmentSumOp::verify() {
  Type summed = getBuffer().getType().getRow(), row = getRow().getType();
  bool fits = getSegment() == Segment::Nodes
                  ? isa<tree::NodeType>(summed) &&
                        isa<tree::ExampleType, tree::KeyType>(row)
              : getSegment() == Segment::Edges
                  ? isa<tree::EdgeType>(summed) && isa<tree::NodeType>(row)
                  : isa<tree::NodeType>(summed) && summed == row;
  if (!fits)
    return emitOpError("cannot sum rows of ")
           << summed << " as the " << stringifySegment(getSegment()) << " of "
           << row;
  return success();
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

template <typename... Ops>
static LogicalResult verifyHoldsOnly(Operation *owner) {
  for (Operation &op : owner->getRegion(0).getOps())
    if (!isa<Ops...>(op))
      return op.emitOpError("cannot stand directly in ") << owner->getName();
  return success();
}

LogicalResult PhaseOp::verify() {
  for (Operation *op = (*this)->getPrevNode(); op; op = op->getPrevNode())
    if (auto earlier = dyn_cast<PhaseOp>(op);
        earlier && earlier.getPhase() == getPhase() &&
        stageOf(earlier) == stageOf(*this))
      return emitOpError("repeats an earlier phase");
  return verifyHoldsOnly<ClearOp, DeriveOp, KernelOp, LevelsOp, RangeOp>(*this);
}

LogicalResult DeriveOp::verify() {
  BufferType buffer = getBuffer().getType();
  return tree::verifyDerivation(*this, getParameterAttr(), buffer.getRow(),
                                buffer.getValue());
}

LogicalResult LevelsOp::verify() {
  return verifyHoldsOnly<KernelOp, RangeOp>(*this);
}

LogicalResult KernelOp::verify() {
  if (getOps().empty())
    return emitOpError("needs a task");
  return verifyHoldsOnly<RangeOp>(*this);
}

LogicalResult RangeOp::verify() {
  if (isa<tree::EdgeType>(getRow()))
    return emitOpError("reaches edges only through their parents");
  if (isa<tree::ItemType>(getRow()))
    return emitOpError("reaches items only through their owners");
  if ((*this)->getParentOfType<LevelsOp>() && !isa<tree::NodeType>(getRow()))
    return emitOpError("is in a level loop, so it must be over nodes");
  if (getConstructors() &&
      failed(tree::verifyConstructors(*this, getRow(), getConstructorsAttr())))
    return failure();
  return verifyHoldsOnly<RowsOp, ProductOp, OuterSumOp, RowSumOp, AttendOp,
                         AttendAdjointOp>(*this);
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

ParseResult RowsOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::Argument row;
  return failure(parser.parseArgument(row) || parser.parseColon() ||
                 parseDomain(parser, row.type) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), row));
}

void RowsOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getRow() << ": ";
  printDomain(printer, getRow().getType());
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

void RowsOp::getAsmBlockArgumentNames(Region &body, OpAsmSetValueNameFn name) {
  for (Value row : body.getArguments())
    name(row, tree::nameOfRow(row.getType()));
}

LogicalResult RowsOp::verify() {
  if (getBody().getNumArguments() != 1 ||
      getRow().getType() != cast<RangeOp>((*this)->getParentOp()).getRow())
    return emitOpError("takes one row, of its range's domain");
  return success();
}

/// Whether a buffer has a step's rows, or their edges or items.
static bool fitsRange(Operation *step, Value buffer) {
  Type row = bufferTypeOf(buffer).getRow();
  Type range = cast<RangeOp>(step->getParentOp()).getRow();
  if (auto item = dyn_cast<tree::ItemType>(row))
    return tree::ownerOf(step, item) == range;
  return row == range ||
         (isa<tree::EdgeType>(row) && isa<tree::NodeType>(range));
}

template <typename Op>
static LogicalResult verifyChoice(Op op, Type row) {
  Type number = IntegerType::get(op.getContext(), 64);
  if (op.getChoice() ? op.getChoice().getType() != BufferType::get(row, number)
                     : op.getCount() != 1)
    return op.emitOpError("needs an i64 for each row to choose its matrix");
  return success();
}

template <typename Op>
static LogicalResult verifyParts(Op op, Type whole, int64_t size) {
  if (ArrayRef<int64_t> shape = tree::shapeOf(whole);
      ShapedType::isDynamicShape(shape)) {
    if (static_cast<int64_t>(op.getCount()) != -1 || op.getFirst() ||
        llvm::product_of(shape.drop_front()) % size)
      return op.emitOpError(
          "needs a count of -1, and parts that divide a table's row");
    return success();
  }
  int64_t elements = llvm::product_of(tree::shapeOf(whole));
  uint64_t matrices = size ? elements / size : 0;
  if (!size || elements % size || op.getFirst() > matrices ||
      op.getCount() > matrices - op.getFirst())
    return op.emitOpError("uses matrices that ") << whole << " does not hold";
  return success();
}

/// `a` and `b` hold vectors as long as a matrix's columns and rows.
template <typename Op>
static LogicalResult verifyMatrixStep(Op op, Value a, Value b, Type whole) {
  Type row = bufferTypeOf(a).getRow();
  if (!fitsRange(op, a) || bufferTypeOf(b).getRow() != row ||
      !isa<RankedTensorType>(bufferTypeOf(a).getValue()) ||
      !isa<RankedTensorType>(bufferTypeOf(b).getValue()))
    return op.emitOpError(
        "needs tensors for the range's rows, or for its edges");
  if (vectorsOf(a) != vectorsOf(b))
    return op.emitOpError("needs as many vectors in a row of each buffer");
  if (failed(verifyChoice(op, row)))
    return failure();
  auto tensor = dyn_cast_or_null<RankedTensorType>(whole);
  if (!tensor)
    return op.emitOpError("needs a parameter that holds matrices");
  if (!op.getCorner())
    return verifyParts(op, whole, widthOf(a) * widthOf(b));
  ArrayRef<int64_t> corner = *op.getCorner(),
                    matrix = tensor.getShape().take_back(2);
  if (corner.size() != 2 || matrix.size() != 2 || corner[0] < 0 ||
      corner[1] < 0 || corner[0] > matrix[0] - widthOf(a) ||
      corner[1] > matrix[1] - widthOf(b))
    return op.emitOpError("reaches outside the matrices of ") << whole;
  return verifyParts(op, whole, llvm::product_of(matrix));
}

template <typename Op>
static Matrices placeMatrices(Op op, Value a, Value b, Type whole) {
  int64_t first = op.getFirstAttr().getInt(), size = widthOf(a) * widthOf(b);
  if (!op.getCorner())
    return {first * size, widthOf(b), size};
  ArrayRef<int64_t> corner = *op.getCorner(),
                    matrix = tree::shapeOf(whole).take_back(2);
  return {(first * matrix[0] + corner[0]) * matrix[1] + corner[1], matrix[1],
          matrix[0] * matrix[1]};
}

static std::pair<Value, Value> sidesOf(ProductOp op) {
  if (op.getTransposed())
    return {op.getInput(), op.getOutput()};
  return {op.getOutput(), op.getInput()};
}

Matrices batch::matricesOf(ProductOp op) {
  auto [a, b] = sidesOf(op);
  return placeMatrices(
      op, a, b,
      tree::lookup<tree::ParameterOp>(op, op.getParameterAttr()).getType());
}

Matrices batch::matricesOf(OuterSumOp op) {
  return placeMatrices(op, op.getLhs(), op.getRhs(),
                       op.getGradient().getType().getValue());
}

LogicalResult ProductOp::verify() {
  auto weight = tree::lookup<tree::ParameterOp>(*this, getParameterAttr());
  auto [a, b] = sidesOf(*this);
  return verifyMatrixStep(*this, a, b, weight ? weight.getType() : Type());
}

LogicalResult OuterSumOp::verify() {
  BufferType sum = getGradient().getType();
  if (isa<tree::KeyType>(sum.getRow()))
    return verifyMatrixStep(*this, getLhs(), getRhs(),
                            tree::tableOf(sum.getValue()));
  if (!isWeightGradient(getGradient()))
    return emitOpError("adds to a parameter's gradient");
  return verifyMatrixStep(*this, getLhs(), getRhs(), sum.getValue());
}

LogicalResult RowSumOp::verify() {
  if (!isWeightGradient(getGradient()))
    return emitOpError("adds to a parameter's gradient");
  BufferType input = getInput().getType();
  if (!fitsRange(*this, getInput()) || !tree::isReal(input.getValue()) ||
      isStacked(getInput()))
    return emitOpError("needs reals for the range's rows, or for its edges");
  if (failed(verifyChoice(*this, input.getRow())))
    return failure();
  return verifyParts(*this, getGradient().getType().getValue(),
                     widthOf(getInput()));
}

/// `own` are the further buffers that have the step's rows.
template <typename Op>
static LogicalResult verifyAttention(Op op, ValueRange own) {
  BufferType anchor = op.getAnchor().getType();
  if (!fitsRange(op, op.getAnchor()) || !isa<tree::NodeType>(anchor.getValue()))
    return op.emitOpError("needs a node for each row of the range");
  auto isOwn = [&](Value buffer) {
    return bufferTypeOf(buffer).getRow() == anchor.getRow();
  };
  if (!isOwn(op.getQuery()) || !llvm::all_of(own, isOwn) ||
      (op.getChoice() && !isOwn(op.getChoice())))
    return op.emitOpError("needs its queries and results for the same rows");
  if (op.getKeys().getType().getRow() != anchor.getValue() ||
      op.getValues().getType().getRow() != anchor.getValue())
    return op.emitOpError("needs keys and values for the nodes of its sets");
  return success();
}

LogicalResult AttendOp::verify() {
  return verifyAttention(*this, {getSums(), getTotal(), getTop()});
}

LogicalResult AttendAdjointOp::verify() {
  return verifyAttention(*this, {getTop(), getSumsAdjoint(), getTotalAdjoint(),
                                 getQueryAdjoint()});
}
