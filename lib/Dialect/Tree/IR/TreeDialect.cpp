// Registers the tree dialect, and defines its types and attributes.

#include "espalier/Dialect/Tree/IR/Tree.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace espalier::tree;

#include "espalier/Dialect/Tree/IR/Interfaces.cpp.inc"
#include "espalier/Dialect/Tree/IR/TreeDialect.cpp.inc"
#include "espalier/Dialect/Tree/IR/TreeEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "espalier/Dialect/Tree/IR/TreeAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "espalier/Dialect/Tree/IR/TreeTypes.cpp.inc"

static ParseResult parseCombiners(OpAsmParser &parser, ArrayAttr &combiners) {
  SmallVector<Attribute> parsed;
  auto parseOne = [&]() -> ParseResult {
    FailureOr<Combiner> combiner = FieldParser<Combiner>::parse(parser);
    if (failed(combiner))
      return failure();
    parsed.push_back(CombinerAttr::get(parser.getContext(), *combiner));
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  combiners = ArrayAttr::get(parser.getContext(), parsed);
  return success();
}

static void printCombiners(OpAsmPrinter &printer, ReduceOp op, ArrayAttr) {
  printer << '[';
  llvm::interleaveComma(op.getAllCombiners(), printer, [&](Combiner combiner) {
    printer << stringifyCombiner(combiner);
  });
  printer << ']';
}

/// A node's type without its name, as in `<@T>`, or else `example`.
static ParseResult parseOwner(OpAsmParser &parser, Type &owner) {
  if (succeeded(parser.parseOptionalKeyword("example"))) {
    owner = ExampleType::get(parser.getContext());
    return success();
  }
  NodeType node;
  if (parser.parseCustomTypeWithFallback(node))
    return failure();
  owner = node;
  return success();
}

static void printOwner(OpAsmPrinter &printer, Operation *, Type owner) {
  if (auto node = dyn_cast<NodeType>(owner))
    printer.printStrippedAttrOrType(node);
  else
    printer << "example";
}

#define GET_OP_CLASSES
#include "espalier/Dialect/Tree/IR/TreeOps.cpp.inc"

void TreeDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "espalier/Dialect/Tree/IR/TreeAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "espalier/Dialect/Tree/IR/TreeTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "espalier/Dialect/Tree/IR/TreeOps.cpp.inc"
      >();
}

Operation *TreeDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                            Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

Type espalier::tree::rowTypeOf(Type store) {
  return TypeSwitch<Type, Type>(store)
      .Case<ColumnType, AccumulatorType, TapeType>(
          [](auto type) { return type.getRow(); })
      .Default(store);
}

Type espalier::tree::valueTypeOf(Type store) {
  return TypeSwitch<Type, Type>(store)
      .Case<ColumnType, AccumulatorType, TapeType>(
          [](auto type) { return type.getValue(); })
      .Default(store);
}

Type KeyType::parse(AsmParser &parser) {
  StringAttr datum, leaf, field;
  ArrayAttr parents;
  if (parser.parseLess() || parser.parseSymbolName(datum))
    return {};
  if (succeeded(parser.parseOptionalKeyword("of"))) {
    if (parser.parseAttribute(leaf) || parser.parseKeyword("below") ||
        parser.parseAttribute(parents))
      return {};
    if (std::string label; succeeded(parser.parseOptionalString(&label)))
      field = parser.getBuilder().getStringAttr(label);
  }
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), FlatSymbolRefAttr::get(datum), leaf, parents,
             field);
}

void KeyType::print(AsmPrinter &printer) const {
  printer << '<' << getDatum();
  if (getLeaf())
    printer << " of " << getLeaf() << " below " << getParents();
  if (getField())
    printer << ' ' << getField();
  printer << '>';
}

ParseResult espalier::tree::parseDomain(AsmParser &parser, Type &row) {
  MLIRContext *context = parser.getContext();
  StringAttr name;
  if (succeeded(parser.parseOptionalSymbolName(name))) {
    row = NodeType::get(context, FlatSymbolRefAttr::get(name));
  } else if (succeeded(parser.parseOptionalKeyword("example"))) {
    row = ExampleType::get(context);
  } else if (succeeded(parser.parseOptionalKeyword("edge"))) {
    row = EdgeType::get(context);
  } else if (succeeded(parser.parseOptionalKeyword("once"))) {
    row = OnceType::get(context);
  } else if (succeeded(parser.parseOptionalKeyword("shared"))) {
    row = NoneType::get(context);
  } else if (StringRef word;
             succeeded(parser.parseOptionalKeyword(&word, {"item", "key"}))) {
    row = word == "key" ? KeyType::parse(parser) : ItemType::parse(parser);
    return success(bool(row));
  } else {
    return parser.emitError(parser.getCurrentLocation(),
                            "expected a domain: @Tree, example, edge, "
                            "item<@datum>, key<@datum>, once or shared");
  }
  return success();
}

void espalier::tree::printDomain(AsmPrinter &printer, Type row) {
  TypeSwitch<Type>(row)
      .Case([&](NodeType node) { printer << node.getTree(); })
      .Case([&](ExampleType) { printer << "example"; })
      .Case([&](EdgeType) { printer << "edge"; })
      .Case([&](OnceType) { printer << "once"; })
      .Case(
          [&](ItemType item) { printer << "item<" << item.getDatum() << '>'; })
      .Case([&](KeyType key) { key.print(printer << "key"); })
      .Default([&](Type) { printer << "shared"; });
}

ArrayRef<int64_t> espalier::tree::shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

Type espalier::tree::typeWithShape(Type element, ArrayRef<int64_t> shape) {
  return shape.empty() ? element : RankedTensorType::get(shape, element);
}

bool espalier::tree::isReal(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}
