// Syntax and verifiers of the program, its sweeps and its entry points.

#include "espalier/Dialect/Tree/Functions/Functions.h"
#include "espalier/Dialect/Tree/IR/Axis.h"
#include "espalier/Dialect/Tree/IR/Keyed.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace espalier::tree;

//===----------------------------------------------------------------------===//
// Program
//===----------------------------------------------------------------------===//

/// The closed set of upstream ops that every later stage can handle.
static bool isUpstreamRowOp(Operation *op) {
  using namespace arith;
  return functionOf(op) ||
         isa<scf::IfOp, scf::YieldOp, ConstantOp, CmpFOp, SelectOp, SIToFPOp,
             UIToFPOp, AddIOp, SubIOp, MulIOp, FloorDivSIOp, RemSIOp, CmpIOp,
             MinSIOp, MaxSIOp, AndIOp, OrIOp, XOrIOp, ExtUIOp, ExtSIOp, ShLIOp>(
             op);
}

static LogicalResult verifyValueType(Operation *op, Type type, Type real) {
  type = valueTypeOf(type);
  if (isReal(type) && getElementTypeOrSelf(type) != real)
    return op->emitOpError("has ") << type << " in a program of " << real;
  if (isa<ShapedType>(type) &&
      (shapeOf(type).empty() || llvm::is_contained(shapeOf(type), 0)))
    return op->emitOpError("has ")
           << type << ", but a tensor has an axis and an element";
  if (isa<ShapedType>(type) && !isReal(type) &&
      !getElementTypeOrSelf(type).isSignlessInteger(1))
    return op->emitOpError("has ")
           << type << ", but a tensor holds reals or conditions";
  if (type.isIntOrIndex() && !type.isSignlessInteger(64) &&
      !type.isSignlessInteger(1))
    return op->emitOpError("has ") << type << ", but an integer is i64 or i1";
  return success();
}

/// Checks what upstream ops allow, but no later stage has a place for.
static LogicalResult verifyUpstreamResult(Operation *op, Type type) {
  if (valueTypeOf(type) != type)
    return op->emitOpError("chooses between values or rows, not ") << type;
  auto constant = dyn_cast<arith::ConstantOp>(op);
  bool inMemory = constant ? !isa<SplatElementsAttr>(constant.getValue())
                           : isa<scf::IfOp>(op);
  if (inMemory && isa<ShapedType>(type) && !isReal(type))
    return op->emitOpError("has ")
           << type << ", but conditions are computed element by element";
  return success();
}

/// Whether a key stands for a class or a vocabulary's value at nodes, or for a
/// node at all positions of the axis.
static bool isDiscrete(Operation *op, KeyType key, Type node = {}) {
  auto datum = lookup<DatumOp>(op, key.getDatum());
  if (datum && isPer(datum))
    return true;
  return datum && (datum.getClasses() || datum.getVocabulary()) &&
         (node ? datum.getType().getRow() == node
               : isa<NodeType>(datum.getType().getRow()));
}

static LogicalResult verifyRepeats(HasKeyOp op) {
  KeyType key = op.getKey();
  Type node = op.getNode().getType();
  if (!key.getLeaf() || !isDiscrete(op, key, node))
    return op.emitOpError("needs repeats of a class or a vocabulary of ")
           << node;
  ArrayAttr leaf = Builder(op).getArrayAttr(key.getLeaf());
  return success(succeeded(verifyConstructors(op, node, leaf)) &&
                 succeeded(verifyConstructors(op, node, key.getParents())) &&
                 (!key.getField() ||
                  succeeded(verifyChildField(op, node, key.getField()))));
}

LogicalResult ProgramOp::verifyRegions() {
  auto module = (*this)->getParentOfType<ModuleOp>();
  if (onlyOp<ProgramOp>(module) != *this)
    return emitOpError("stands once in a module");
  for (Operation &op : module.getOps())
    if (!isa<VocabularyOp, DatumOp, TypeOp, OrderOp, ArgumentsOp, ParameterOp,
             ProgramOp>(op))
      return op.emitOpError(
          "stands beside a tree.program, but declares nothing");
  for (auto datum : module.getOps<DatumOp>())
    if (failed(verifyValueType(datum, datum.getType(), getReal())))
      return failure();
  for (auto parameter : module.getOps<ParameterOp>())
    if (failed(verifyValueType(parameter, parameter.getType(), getReal())))
      return failure();

  auto verifyOp = [&](Operation *op) -> WalkResult {
    bool step =
        Sweep(op) ||
        isa<DeriveOp, EntryOp, GradientOp, SeedOp, AccumulatorOp, TapeOp>(op);
    if (op->getParentOp() == *this && !step &&
        !op->hasTrait<OpTrait::ConstantLike>())
      return op->emitOpError("is code for one row, so it belongs in a case");
    bool upstream = !isa_and_nonnull<TreeDialect>(op->getDialect());
    if (upstream && !isUpstreamRowOp(op))
      return op->emitOpError("is not supported in a tree program");
    if (auto key = dyn_cast<KeyOfOp>(op);
        key && !isDiscrete(op, key.getType(), key.getNode().getType()))
      return op->emitOpError("needs a key of a class or a vocabulary of ")
             << key.getNode().getType();
    if (auto test = dyn_cast<HasKeyOp>(op); test && failed(verifyRepeats(test)))
      return WalkResult::interrupt();
    for (Type type : op->getResultTypes())
      if (failed(verifyValueType(op, type, getReal())) ||
          (upstream && failed(verifyUpstreamResult(op, type))))
        return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return failure(getBody().walk(verifyOp).wasInterrupted());
}

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

static constexpr StringLiteral selfPrefix = "self_";

static void addSweepBody(OperationState &state, TypeRange columns) {
  state.addTypes(columns);
  state.addRegion()->emplaceBlock().addArguments(
      columns, SmallVector<Location>(columns.size(), state.location));
}

static ParseResult parseSweep(OpAsmParser &parser, OperationState &state,
                              TypeAttr &rowAttr) {
  Type row;
  SmallVector<OpAsmParser::Argument> columns;
  if (parseDomain(parser, row) ||
      parser.parseArgumentList(columns, AsmParser::Delimiter::OptionalParen,
                               /*allowType=*/true) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes))
    return failure();
  rowAttr = TypeAttr::get(row);
  SmallVector<StringRef> labels;
  for (OpAsmParser::Argument &column : columns) {
    column.type = ColumnType::get(row, column.type);
    state.addTypes(column.type);
    labels.push_back(column.ssaName.name.drop_front());
    labels.back().consume_front(selfPrefix);
  }
  state.attributes.set(labelsAttrName,
                       parser.getBuilder().getStrArrayAttr(labels));
  Region &body = *state.addRegion();
  if (parser.parseRegion(body, columns))
    return failure();
  if (body.empty())
    body.emplaceBlock();
  return success();
}

static void printSweep(OpAsmPrinter &printer, Sweep sweep) {
  printer << ' ';
  printDomain(printer, sweep.row());
  if (sweep->getNumResults()) {
    printer << " (";
    llvm::interleaveComma(sweep.body().getArguments(), printer, [&](Value v) {
      printer << v << ": " << valueTypeOf(v.getType());
    });
    printer << ')';
  }
  printer.printOptionalAttrDictWithKeyword(sweep->getAttrs(),
                                           {"row", labelsAttrName});
  printer << ' ';
  printer.printRegion(sweep->getRegion(0), /*printEntryBlockArgs=*/false);
}

/// The cases that fill a column.
static SmallVector<CaseOp> fillersOf(Value column) {
  SmallVector<CaseOp> cases;
  for (Operation *user : column.getUsers())
    if (auto rowCase = dyn_cast<CaseOp>(user))
      cases.push_back(rowCase);
  return cases;
}

static LogicalResult verifyFilledOnce(Sweep sweep, BlockArgument column) {
  auto constructors = constructorsOf(sweep.operation(), sweep.row());
  if (constructors.empty())
    constructors.emplace_back(); // Stands for every example or key.
  DenseMap<Operation *, int> counts;
  for (CaseOp filler : fillersOf(column))
    for (ConstructorOp constructor :
         constructors.front() ? constructorsOf(filler) : constructors)
      ++counts[constructor];
  for (ConstructorOp constructor : constructors) {
    int fills = counts.lookup(constructor);
    if (fills == 1)
      continue;
    auto error = sweep->emitOpError("fills column ")
                 << column.getArgNumber() << ' ' << fills << " times";
    if (constructor)
      error << " at " << constructor.getLabelAttr();
    return error << ", not once";
  }
  return success();
}

/// Checks that a sweep reads its own column only where it is already filled.
static LogicalResult verifyOrder(Sweep sweep, AtOp read) {
  if (isa<MapOp>(sweep.operation()))
    return read.emitOpError("reads a column of the map that is filling it");
  auto reader = read->getParentOfType<CaseOp>();
  bool up = isa<FoldOp>(sweep.operation());
  unsigned relation = relationTo(read.getRow(), reader.getRow());
  bool recurs = isa<RecurOp>(sweep.operation());
  if (relation & (recurs ? Elsewhere : ~(Itself | (up ? Below : Above))))
    return read.emitOpError("reads the sweep's own column at a node that may "
                            "not be ")
           << (recurs ? "reached by steps from its own"
               : up   ? "a descendant"
                      : "an ancestor");
  if (!(relation & Itself))
    return success();
  for (CaseOp filler : fillersOf(read.getStore()))
    if (!filler->isBeforeInBlock(reader))
      for (ConstructorOp constructor : constructorsOf(filler))
        if (llvm::is_contained(constructorsOf(reader), constructor))
          return read.emitOpError("reads a column at its own node before a "
                                  "case has filled it");
  return success();
}

static LogicalResult verifySweep(Sweep sweep) {
  bool nodes = !constructorsOf(sweep.operation(), sweep.row()).empty();
  auto key = dyn_cast<KeyType>(sweep.row());
  bool unordered = isa<ExampleType, OnceType>(sweep.row()) ||
                   (key && isDiscrete(sweep.operation(), key));
  if (!nodes && !(unordered && isa<MapOp>(sweep.operation())))
    return sweep->emitOpError("cannot run over ") << sweep.row();
  if (!llvm::all_of(sweep.body(), llvm::IsaPred<CaseOp>))
    return sweep->emitOpError("may hold only cases");
  if (sweep.body().getArgumentTypes() != sweep->getResultTypes())
    return sweep->emitOpError("needs a block argument for each column");
  if (isa<RecurOp>(sweep.operation()) && !fillsInGroups(sweep))
    return sweep->emitOpError(
        "has cases that share only some of their columns");
  for (BlockArgument column : sweep.body().getArguments()) {
    if (rowTypeOf(column.getType()) != sweep.row())
      return sweep->emitOpError("fills a column of another domain");
    if (failed(verifyFilledOnce(sweep, column)))
      return failure();
    for (Operation *user : column.getUsers())
      if (isa<AtOp>(user) && failed(verifyOrder(sweep, cast<AtOp>(user))))
        return failure();
  }
  return success();
}

#define ESPALIER_DEFINE_SWEEP(OP)                                              \
  void OP::build(OpBuilder &, OperationState &state, Type row,                 \
                 TypeRange columns) {                                          \
    state.getOrAddProperties<Properties>().row = TypeAttr::get(row);           \
    addSweepBody(state, columns);                                              \
  }                                                                            \
  ParseResult OP::parse(OpAsmParser &parser, OperationState &state) {          \
    return parseSweep(parser, state,                                           \
                      state.getOrAddProperties<Properties>().row);             \
  }                                                                            \
  void OP::print(OpAsmPrinter &printer) {                                      \
    printSweep(printer, getOperation());                                       \
  }                                                                            \
  LogicalResult OP::verifyRegions() { return verifySweep(getOperation()); }    \
  void OP::getAsmResultNames(OpAsmSetValueNameFn name) {                       \
    for (OpResult column : getColumns())                                       \
      name(column, Sweep(*this).label(column.getResultNumber()));              \
  }                                                                            \
  void OP::getAsmBlockArgumentNames(Region &body, OpAsmSetValueNameFn name) {  \
    for (BlockArgument column : body.getArguments())                           \
      name(column,                                                             \
           (selfPrefix + Sweep(*this).label(column.getArgNumber())).str());    \
  }

ESPALIER_DEFINE_SWEEP(FoldOp)
ESPALIER_DEFINE_SWEEP(DescendOp)
ESPALIER_DEFINE_SWEEP(RecurOp)
ESPALIER_DEFINE_SWEEP(MapOp)

//===----------------------------------------------------------------------===//
// Cases
//===----------------------------------------------------------------------===//

void CaseOp::build(OpBuilder &, OperationState &state, Type row,
                   ArrayAttr constructors, ValueRange fills) {
  state.getOrAddProperties<Properties>().constructors = constructors;
  state.addOperands(fills);
  state.addRegion()->emplaceBlock().addArgument(row, state.location);
}

ParseResult CaseOp::parse(OpAsmParser &parser, OperationState &state) {
  OpAsmParser::Argument row;
  if (parser.parseArgument(row) || parser.parseColon() ||
      parseDomain(parser, row.type))
    return failure();
  OptionalParseResult listed = parser.parseOptionalAttribute(
      state.getOrAddProperties<Properties>().constructors);
  if (listed.has_value() && failed(*listed))
    return failure();
  SmallVector<OpAsmParser::UnresolvedOperand> fills;
  SmallVector<Type> types;
  if (succeeded(parser.parseOptionalKeyword("fills")) &&
      (parser.parseOperandList(fills) || parser.parseColonTypeList(types)))
    return failure();
  for (Type &type : types)
    type = ColumnType::get(row.type, type);
  return failure(parser.resolveOperands(fills, types, parser.getNameLoc(),
                                        state.operands) ||
                 parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseRegion(*state.addRegion(), row));
}

void CaseOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getRow() << ": ";
  printDomain(printer, getRow().getType());
  if (getConstructors())
    printer << ' ' << getConstructorsAttr();
  if (!getFills().empty()) {
    printer << " fills " << getFills() << " : ";
    llvm::interleaveComma(llvm::map_range(getFills().getTypes(), valueTypeOf),
                          printer);
  }
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs(),
                                           {getConstructorsAttrName()});
  printer << ' ';
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

void CaseOp::getAsmBlockArgumentNames(Region &body, OpAsmSetValueNameFn name) {
  for (Value row : body.getArguments())
    name(row, nameOfRow(row.getType()));
}

LogicalResult CaseOp::verifyRegions() {
  Sweep sweep = (*this)->getParentOp();
  if (getBody().getNumArguments() != 1 || getRow().getType() != sweep.row())
    return emitOpError("takes one row, of its sweep's domain");
  if (getConstructors() &&
      failed(verifyConstructors(*this, sweep.row(), getConstructorsAttr())))
    return failure();
  for (Value column : getFills())
    if (column.getParentBlock() != &sweep.body())
      return emitOpError("fills a column of another sweep");
  auto yield = dyn_cast<YieldOp>(getBody().front().back());
  if (!yield ||
      !llvm::equal(yield.getOperandTypes(),
                   llvm::map_range(getFills().getTypes(), valueTypeOf)))
    return emitOpError("must yield a value for each column that it fills");
  return success();
}

LogicalResult DeriveOp::verify() {
  ColumnType column = getColumn().getType();
  return verifyDerivation(*this, getParameterAttr(), column.getRow(),
                          column.getValue());
}

//===----------------------------------------------------------------------===//
// Entry points and gradients
//===----------------------------------------------------------------------===//

/// The number of values that a format prints, or -1 if it is malformed.
static int64_t countLeaves(Operation *op, Attribute format) {
  if (auto vocabulary = dyn_cast<FlatSymbolRefAttr>(format))
    return lookup<VocabularyOp>(op, vocabulary) ? 1 : -1;
  auto tuple = dyn_cast<ArrayAttr>(format);
  if (!tuple)
    return isa<UnitAttr>(format) ? 1 : -1;
  int64_t total = 0;
  for (Attribute part : tuple) {
    int64_t leaves = countLeaves(op, part);
    if (leaves < 0)
      return -1;
    total += leaves;
  }
  return total;
}

/// The first entry point of this kind and name in the program around `op`.
static EntryOp firstEntry(Operation *op, EntryKind kind, StringRef label) {
  for (auto entry : op->getBlock()->getOps<EntryOp>())
    if (entry.getKind() == kind &&
        (kind == EntryKind::Loss || entry.getLabel() == label))
      return entry;
  return {};
}

LogicalResult EntryOp::verify() {
  if (firstEntry(*this, getKind(), getLabel()) != *this)
    return emitOpError("repeats an earlier entry point");
  if (getOver().has_value() != static_cast<bool>(getAnchor()) ||
      (getSelected() && !getOver()))
    return emitOpError("has an anchor, and may select, only with `over`");
  Type row = ExampleType::get(getContext());
  if (getAnchor()) {
    ColumnType anchor = getAnchor().getType();
    if (anchor.getRow() != row || !isa<NodeType>(anchor.getValue()))
      return emitOpError("needs a node for each example as its anchor");
    row = anchor.getValue();
  }
  if (getOver() == NodeSet::Items)
    return emitOpError("has values for nodes, not for items");
  if (getField() && getOver() != NodeSet::Children)
    return emitOpError("names a field, which only children have");
  if (getField() && failed(verifyChildField(*this, row, *getField())))
    return failure();
  if (getSelected() &&
      getSelected().getType() !=
          ColumnType::get(row, IntegerType::get(getContext(), 1)))
    return emitOpError("selects by a column of i1 over the anchor's tree");
  for (Type column : getValues().getTypes())
    if (rowTypeOf(column) != row || isa<NodeType>(valueTypeOf(column)))
      return emitOpError("needs numbers for each ") << row;
  if (getFormat() &&
      std::cmp_not_equal(countLeaves(*this, *getFormat()), getValues().size()))
    return emitOpError(
        "needs a format with a vocabulary or unit for each value");
  auto marks = [&](int64_t operand, Value flags) {
    return operand >= 0 &&
           std::cmp_less(operand, getNumOperands() - getUndefined().size()) &&
           flags.getType() ==
               ColumnType::get(rowTypeOf(getOperand(operand).getType()),
                               IntegerType::get(getContext(), 1));
  };
  if (!llvm::equal(getUndefinedOf().value_or(ArrayRef<int64_t>()),
                   getUndefined(), marks))
    return emitOpError("needs a column of i1, with the same rows, for each "
                       "operand that may be undefined");

  auto values = llvm::map_range(getValues().getTypes(), valueTypeOf);
  size_t count = getValues().size();
  bool reals = llvm::all_of(values, llvm::IsaPred<FloatType>);
  if (getKind() == EntryKind::Loss && (getOver() || count != 1 || !reals))
    return emitOpError("is a loss, so it has one real for each example");
  // The types say which measure it is: see `measureOf`.
  auto have = [&](auto first, auto second) {
    return count == 2 && first(*values.begin()) &&
           second(*std::next(values.begin()));
  };
  auto isBool = [](Type type) { return type.isInteger(1); };
  auto isInt = [](Type type) { return type.isInteger(64); };
  if (getKind() == EntryKind::Metric &&
      !(count == 1 ? reals || isBool(*values.begin()) : count == 2 && reals) &&
      !have(isBool, isBool) && !have(isInt, isInt) &&
      !have(llvm::IsaPred<FloatType>, isBool))
    return emitOpError("is a metric, so it has a real, a bool, two values of "
                       "one type, or a real and a bool");
  return success();
}

EntryOp GradientOp::findEntry() {
  return firstEntry(*this, getKind(), getEntry());
}

LogicalResult GradientOp::verify() {
  EntryOp entry = findEntry();
  if (!entry || !entry->isBeforeInBlock(*this))
    return emitOpError("follows no entry point ") << getEntryAttr();
  Block *program = (*this)->getBlock();
  if (*program->getOps<GradientOp>().begin() != *this ||
      !program->getOps<SeedOp>().empty())
    return emitOpError("is a second gradient in one program");
  for (auto name : getWrt().getAsRange<FlatSymbolRefAttr>()) {
    auto parameter = lookup<ParameterOp>(*this, name);
    auto datum = lookup<DatumOp>(*this, name);
    if (parameter && parameter.getFrozen())
      return emitOpError("asks for the gradient of the frozen ") << name;
    if (parameter ? parameter.getDerived() && !membersOfFamily(parameter)
                  : !(datum && isReal(datum.getType().getValue())))
      return emitOpError("needs a parameter or a real datum, not ") << name;
  }
  return success();
}

void SeedOp::getAsmResultNames(OpAsmSetValueNameFn name) {
  for (Value seed : getSeeds())
    name(seed, isReal(valueTypeOf(seed.getType())) ? "seed" : "seeded");
}

void AccumulatorOp::getAsmResultNames(OpAsmSetValueNameFn name) {
  name(getResult(),
       getOf() ? ("d" + *getOf()).str() : nameOf(*this, "adjoint").str());
}

LogicalResult AccumulatorOp::verify() {
  AccumulatorType type = getType();
  if (!isReal(type.getValue()) && !type.getValue().isInteger(1))
    return emitOpError("sums reals or i1, not ") << type.getValue();
  if (!getOf()) {
    if (isa<NoneType>(type.getRow()))
      return emitOpError("is shared, so it must be a parameter's gradient");
    return success();
  }
  auto parameter = lookup<ParameterOp>(*this, getOfAttr());
  auto datum = lookup<DatumOp>(*this, getOfAttr());
  if (parameter ? parameter.getType() != type.getValue()
                : !datum || datum.getValueRow() != type.getRow() ||
                      datum.getType().getValue() != type.getValue())
    return emitOpError("does not have the type of ") << getOfAttr();
  return success();
}

void TapeOp::getAsmResultNames(OpAsmSetValueNameFn name) {
  name(getResult(), "saved");
}
