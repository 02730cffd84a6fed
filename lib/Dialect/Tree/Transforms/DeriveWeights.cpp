// Computes what depends on the weights alone once, and makes it a weight.
//
// A map over `once` computes it for each chunk of a batch. Its products are
// packed and batched like any weight's, and its summed gradient goes back
// through that map once. Threads have no copies of that sum, so they do not
// share the rows of one tree where those add to it.

#include "Dependence.h"

#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/Transforms/Passes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::tree {
#define GEN_PASS_DEF_DERIVEWEIGHTS
#include "espalier/Dialect/Tree/Transforms/Passes.h.inc"

namespace {

/// Collects the code of all derived weights, each only once.
class Deriver {
public:
  explicit Deriver(ProgramOp program) : program(program) {}
  void deriveIn(CaseOp rowCase);
  /// Adds the map that computes them.
  void finish();

private:
  bool isInvariant(Operation *op) const;
  void consider(CaseOp rowCase, Value value, bool multiplied);
  ParameterOp declare(const Slice &slice);

  ProgramOp program;
  DenseSet<Operation *> invariant;
  DenseSet<std::pair<Value, int>> considered;
  CodePool pool;
  /// By a value in the pool.
  llvm::MapVector<Value, ParameterOp> weights;
  llvm::MapVector<Value, ParameterOp> replacements;
};

struct DeriveWeights : impl::DeriveWeightsBase<DeriveWeights> {
  void runOnOperation() override;
};

} // namespace

/// Whether an op depends on the weights alone. `invariant` must be complete for
/// its operands and the ops inside it.
bool Deriver::isInvariant(Operation *op) const {
  // The optimiser updates only the rows of a table that a batch reads, so such
  // a read must stay at its node.
  if (auto param = dyn_cast<ParamOp>(op))
    if (lookup<ParameterOp>(op, param.getParameterAttr()).getVocabulary())
      return false;
  if (staysAtItsRow(op))
    return false;
  for (Value operand : op->getOperands())
    if (!invariant.contains(operand.getDefiningOp()) &&
        !matchPattern(operand, m_Constant()))
      return false;
  return llvm::all_of(op->getRegions(), [&](Region &region) {
    return llvm::all_of(region.getOps(), [&](Operation &inner) {
      return invariant.contains(&inner);
    });
  });
}

/// Its name, such as `f(P, Q)`, is for profiles and remarks.
ParameterOp Deriver::declare(const Slice &slice) {
  llvm::SetVector<StringRef> sources;
  for (Operation *op : slice.ops)
    op->walk([&](ParamOp param) { sources.insert(param.getParameter()); });
  OpBuilder builder(program);
  std::string name = "f(" + llvm::join(sources, ", ") + ")";
  while (lookup<ParameterOp>(
      program, FlatSymbolRefAttr::get(builder.getContext(), name)))
    name.insert(1, "'");
  Value value = slice.values.front();
  return ParameterOp::create(builder, value.getLoc(), name, value.getType(),
                             /*frozen=*/false, /*derived=*/true,
                             FlatSymbolRefAttr(), DenseElementsAttr(),
                             ArrayAttr(), DictionaryAttr());
}

/// Derives a value that row-wise code uses, or what it is cheaply made from.
void Deriver::consider(CaseOp rowCase, Value value, bool multiplied) {
  Operation *op = value.getDefiningOp();
  if (!invariant.contains(op) || isa<ParamOp>(op) || asWeight(value) ||
      !considered.insert({value, multiplied}).second)
    return;
  if (isa<BroadcastOp>(op) || !isReal(value.getType())) {
    for (Value operand : op->getOperands())
      consider(rowCase, operand, multiplied);
    return;
  }
  Slice slice(rowCase, value, [](Value) { return false; });
  int64_t work = 0;
  for (Operation *member : slice.ops)
    member->walk([&](Operation *inner) { work += workOf(inner); });
  if (work < costs::leastDerivedWork &&
      !(multiplied && isWorthBatching(value.getType())))
    return;
  ParameterOp &weight = weights[pool.copyOf(slice)];
  if (!weight)
    weight = declare(slice);
  replacements[value] = weight;
}

void Deriver::deriveIn(CaseOp rowCase) {
  rowCase.getBody().walk([&](Operation *op) {
    if (auto param = dyn_cast<ParamOp>(op))
      param.getCreditMutable().clear();
    if (isInvariant(op))
      invariant.insert(op);
  });
  rowCase.getBody().walk([&](Operation *op) {
    Operation *user = isa<scf::YieldOp>(op) ? op->getParentOp() : op;
    if (invariant.contains(user))
      return;
    bool multiplied = isa<ContractOp>(op) ||
                      (isa<IndexOp>(op) &&
                       llvm::any_of(op->getUsers(), llvm::IsaPred<ContractOp>));
    for (Value operand : op->getOperands())
      consider(rowCase, operand, multiplied);
  });
}

void Deriver::finish() {
  if (weights.empty())
    return;
  OpBuilder builder(sweepsOf(program).front().operation());
  Operation *map = pool.moveToMap(builder, builder.getType<OnceType>(),
                                  llvm::to_vector(weights.keys()), "derived")
                       ->getParentOp();
  builder.setInsertionPointAfter(map);
  for (auto [weight, column] :
       llvm::zip_equal(weights.values(), map->getResults()))
    DeriveOp::create(builder, weight.getLoc(), weight.getSymName(), column);

  for (auto [value, weight] : replacements) {
    builder.setInsertionPointAfterValue(value);
    value.replaceAllUsesWith(ParamOp::create(
        builder, value.getLoc(), value.getType(), weight.getSymName(),
        ValueRange(), Value(), /*held=*/false));
  }
}

void DeriveWeights::runOnOperation() {
  auto program = onlyOp<ProgramOp>(getOperation());
  if (!program || !program.getOps<DeriveOp>().empty())
    return;
  Deriver deriver(program);
  for (CaseOp rowCase : casesOf(getOperation()))
    deriver.deriveIn(rowCase);
  deriver.finish();
}

} // namespace espalier::tree
