// Looks up a product with a field that the data spells in letters.

#include "Steps.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Describe.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"
#include "espalier/Model/Alphabet.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_LOOKUPLETTERS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// A field that letters may spell, or a broadcast of one.
struct Spelled {
  explicit operator bool() const { return static_cast<bool>(field); }

  FieldOp field;
  int64_t axis = 0; ///< The one that has its states.
};

class Speller {
public:
  explicit Speller(ProgramOp program);
  void forwardLeaves(Sweep sweep) const;
  void lookUp(ContractOp product) const;

private:
  Alphabet alphabetOf(FieldOp field) const;
  Spelled asSpelled(Value value) const;
  bool gainsFromField(AtOp read) const;

  ModuleOp module;
  Schema schema;
  Varying varying;
};

struct LookUpLetters : impl::LookUpLettersBase<LookUpLetters> {
  void runOnOperation() override;
};

} // namespace

Speller::Speller(ProgramOp program)
    : module(program->getParentOfType<ModuleOp>()),
      schema(describeDeclarations(module)), varying(program) {}

Alphabet Speller::alphabetOf(FieldOp field) const {
  return {schema, schema.columns[numberOf<DatumOp>(module, field.getDatum())]};
}

Spelled Speller::asSpelled(Value value) const {
  auto repeated = value.getDefiningOp<BroadcastOp>();
  auto field =
      (repeated ? repeated.getInput() : value).getDefiningOp<FieldOp>();
  // A look-up would send the field no gradient.
  if (!field || field.getHeld() || !alphabetOf(field).fitsBytes() ||
      isDifferentiated(field))
    return {};
  return {field, repeated ? repeated.getAxes().front() : 0};
}

/// Whether a read is rare, or is only a factor of a product that could then be
/// looked up.
bool Speller::gainsFromField(AtOp read) const {
  if (Value row = privateRowOf(read); row && isa<ExampleType>(row.getType()))
    return true;
  auto product = read->hasOneUse() ? dyn_cast<ContractOp>(*read->user_begin())
                                   : ContractOp();
  return product && varying(product.getLhs()) != varying(product.getRhs());
}

/// Has a read take the field itself at the nodes that would only copy it.
static void readAtSource(AtOp read, CaseOp leaves, Value value) {
  Operation *last = read;
  if (read->hasOneUse() && isa<ContractOp>(*read->user_begin()))
    last = *read->user_begin();
  ImplicitLocOpBuilder builder(last->getLoc(), last);
  auto branch = scf::IfOp::create(
      builder, last->getResultTypes(),
      IsOp::create(builder, read.getRow(), leaves.getConstructorsAttr()),
      /*withElseRegion=*/true);
  last->replaceAllUsesWith(branch);
  for (bool isLeaf : {true, false}) {
    builder.setInsertionPointToStart(isLeaf ? branch.thenBlock()
                                            : branch.elseBlock());
    IRMapping copies;
    if (isLeaf) {
      copies.map(leaves.getRow(), read.getRow());
      for (Operation *op :
           Slice(leaves, value, llvm::IsaPred<BlockArgument>).ops)
        builder.clone(*op, copies);
      copies.map(read.getResult(), copies.lookup(value));
    } else {
      builder.clone(*read, copies);
    }
    if (last != read)
      builder.clone(*last, copies);
    scf::YieldOp::create(builder, copies.lookup(last->getResult(0)));
  }
  if (last != read)
    last->erase();
  read.erase();
}

void Speller::forwardLeaves(Sweep sweep) const {
  for (CaseOp leaves : sweep.cases())
    for (auto [own, yielded] :
         llvm::zip_equal(leaves.getFills(),
                         leaves.getBody().front().back().getOpOperands())) {
      Spelled copied = asSpelled(yielded.get());
      if (!copied || copied.field.getRow() != leaves.getRow() ||
          !leaves.getConstructors())
        continue;
      SmallVector<AtOp> reads;
      bool gains = true;
      for (Value column : {own, finishedColumn(own)})
        for (Operation *user : column.getUsers())
          if (auto read = dyn_cast<AtOp>(user))
            gains &= gainsFromField(reads.emplace_back(read));
          else
            gains &= isa<CaseOp>(user);
      if (!gains)
        continue;
      for (AtOp read : reads)
        readAtSource(read, leaves, yielded.get());
      OpBuilder builder(yielded.getOwner());
      yielded.set(
          UnreadOp::create(builder, leaves.getLoc(), yielded.get().getType()));
    }
}

static Value lettersOf(ImplicitLocOpBuilder &builder, const Alphabet &alphabet,
                       ShapedType states) {
  SmallVector<Attribute> elements;
  for (int letter = 0; letter < alphabet.size(); ++letter)
    for (double element : alphabet.valueOf(letter))
      elements.push_back(
          builder.getFloatAttr(states.getElementType(), element));
  return arith::ConstantOp::create(
      builder,
      DenseElementsAttr::get(
          states.clone({alphabet.size(), states.getDimSize(0)}), elements));
}

void Speller::lookUp(ContractOp product) const {
  unsigned side = varying(product.getLhs()) ? 0 : 1;
  Spelled spelled = asSpelled(product->getOperand(side));
  Value matrix = product->getOperand(1 - side);
  if (!spelled || varying(matrix))
    return;
  // The states are summed over, and the field is the same along all other axes.
  std::array<StringRef, 3> terms = product.getTerms();
  char state = terms[side][spelled.axis], letter = 'z';
  for (char axis : terms[side])
    if (!terms[1 - side].contains(axis) ||
        terms[2].contains(axis) == (axis == state))
      return;
  while (product.getSpec().contains(letter))
    --letter;
  if (letter < 'a' || product.getNest().numTerms() < costs::leastLookedUpTerms)
    return;

  ImplicitLocOpBuilder builder(product.getLoc(), product);
  auto found = LetterOp::create(builder, spelled.field.getDatumAttr(),
                                spelled.field.getRow());
  Type type = product.getType();
  auto branch = scf::IfOp::create(builder, type, found.getSpelled(),
                                  /*withElseRegion=*/true);
  product->replaceAllUsesWith(branch);
  builder.setInsertionPointToStart(branch.thenBlock());
  Alphabet alphabet = alphabetOf(spelled.field);
  SmallVector<int64_t> shape = {alphabet.size()};
  llvm::append_range(shape, shapeOf(type));
  Value table = ContractOp::create(
      builder, RankedTensorType::get(shape, getElementTypeOrSelf(type)),
      llvm::formatv("{0}{1},{2}->{0}{3}", letter, state, terms[1 - side],
                    terms[2])
          .str(),
      lettersOf(builder, alphabet, cast<ShapedType>(spelled.field.getType())),
      matrix);
  scf::YieldOp::create(
      builder,
      IndexOp::create(builder, type, table, 0, found.getNumber()).getResult());
  builder.setInsertionPointToStart(branch.elseBlock());
  product->moveBefore(scf::YieldOp::create(builder, product.getResult()));
  // The field is gathered only where it is multiplied.
  IRMapping copies;
  builder.setInsertionPoint(product);
  builder.clone(*spelled.field, copies);
  if (auto repeated = product->getOperand(side).getDefiningOp<BroadcastOp>())
    builder.clone(*repeated, copies);
  product->setOperand(side, copies.lookup(product->getOperand(side)));
}

void LookUpLetters::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program || !hasAxis(program))
    return;
  Varying varying(program);
  if (varying.findChosenNode())
    return;
  for (Sweep sweep : sweepsOf(program))
    if (varying.touches(sweep.operation()))
      fuseCases(sweep);
  for (Speller fused(program); Sweep sweep : sweepsOf(program))
    fused.forwardLeaves(sweep);
  SmallVector<ContractOp> products;
  program.walk([&](ContractOp product) { products.push_back(product); });
  // A product may be a factor of a later one, which is judged while it stands.
  Speller speller(program);
  for (ContractOp product : llvm::reverse(products))
    speller.lookUp(product);
  OpPassManager tidying = tidyingPasses();
  if (failed(runPipeline(tidying, getOperation())))
    signalPassFailure();
}

} // namespace espalier::tree
