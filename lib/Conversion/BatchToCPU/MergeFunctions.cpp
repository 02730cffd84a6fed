// Joins generated functions that differ only in where their data lies, or in a
// few reals.
//
// The layers of a deep model become the same steps over other buffers and
// weights. One function serves them all, and finds the numbers that tell them
// apart in a table.

#include "espalier/Conversion/Passes.h"
#include "espalier/Dialect/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

using namespace mlir;
using LLVM::LLVMFuncOp;

namespace espalier {
#define GEN_PASS_DEF_MERGEFUNCTIONS
#include "espalier/Conversion/Passes.h.inc"

namespace {

/// A function whose free constants have been set to zero, for comparison.
struct Member {
  explicit Member(LLVMFuncOp function);
  bool matches(Member &other);
  void restore(size_t place) { constants[place].setValueAttr(numbers[place]); }

  LLVMFuncOp function;
  SmallVector<arith::ConstantOp> constants;
  SmallVector<TypedAttr> numbers; ///< What the constants were.
  llvm::hash_code hash;
};

class Merger {
public:
  explicit Merger(ModuleOp module) : symbols(module) {}
  void run();

private:
  int heightOf(LLVMFuncOp function);
  void redirect(LLVM::CallOp call);
  void mergeAmong(ArrayRef<LLVMFuncOp> functions);
  LLVMFuncOp join(MutableArrayRef<Member> members);
  void replace(LLVMFuncOp function, LLVMFuncOp joint, int64_t row);

  SymbolTable symbols;
  DenseMap<Operation *, int> heights;
  DenseSet<Operation *> addressed;
  /// By the name of a function that is gone: its joint one, and its row there.
  DenseMap<Attribute, std::pair<LLVMFuncOp, int64_t>> replacements;
};

struct MergeFunctions : impl::MergeFunctionsBase<MergeFunctions> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, vector::VectorDialect>();
  }
  void runOnOperation() override { Merger(getOperation()).run(); }
};

} // namespace

/// Whether no loop would be slower if a constant came from memory. An integer
/// is only passed to calls, or added to what is known before any loop begins;
/// so sizes and strides are not free. A real is only a term or a factor.
static bool isFree(arith::ConstantOp constant, Block *entry) {
  if (APFloat real(0.0);
      matchPattern(constant.getValue(), m_ConstantFloat(&real)))
    return llvm::all_of(
        constant->getUsers(),
        llvm::IsaPred<arith::AddFOp, arith::SubFOp, arith::MulFOp>);
  auto isInvariant = [&](Value value) {
    return value == constant || value.getParentBlock() == entry;
  };
  return constant.getType().isInteger(64) &&
         llvm::all_of(constant->getUsers(), [&](Operation *user) {
           return isa<LLVM::CallOp>(user) ||
                  (isa<LLVM::GEPOp, arith::AddIOp>(user) &&
                   llvm::all_of(user->getOperands(), isInvariant));
         });
}

Member::Member(LLVMFuncOp function)
    : function(function), hash(hash_value(Type(function.getFunctionType()))) {
  function.getBody().walk([&](Operation *op) {
    auto constant = dyn_cast<arith::ConstantOp>(op);
    if (constant && isFree(constant, &function.front())) {
      constants.push_back(constant);
      numbers.push_back(constant.getValue());
      constant.setValueAttr(Builder(op).getZeroAttr(constant.getType()));
      return;
    }
    hash = llvm::hash_combine(hash, op->getName(), op->hashProperties());
  });
}

/// Equal bodies have their free constants in the same places, since the uses
/// alone decide which those are.
bool Member::matches(Member &other) {
  return function.getFunctionType() == other.function.getFunctionType() &&
         OperationEquivalence::isRegionEquivalentTo(
             &function.getBody(), &other.function.getBody(),
             OperationEquivalence::IgnoreLocations);
}

/// The longest chain of calls that starts in a function.
int Merger::heightOf(LLVMFuncOp function) {
  if (auto [known, isNew] = heights.try_emplace(function, 0); !isNew)
    return known->second;
  int height = 0;
  function.walk([&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
      addressed.insert(symbols.lookup(address.getGlobalName()));
    if (auto call = dyn_cast<LLVM::CallOp>(op); call && call.getCallee())
      height = std::max(
          height, heightOf(symbols.lookup<LLVMFuncOp>(*call.getCallee())) + 1);
  });
  return heights[function] = height;
}

static void callRow(Emitter &builder, LLVMFuncOp joint, ValueRange arguments,
                    int64_t row) {
  SmallVector<Value> all(arguments);
  all.push_back(constant(builder, builder.getI64Type(), row));
  LLVM::CallOp::create(builder, joint, all);
}

void Merger::redirect(LLVM::CallOp call) {
  auto [joint, row] = replacements.lookup(call.getCalleeAttr());
  if (!joint)
    return;
  Emitter builder(call.getLoc(), call);
  callRow(builder, joint, call.getArgOperands(), row);
  call.erase();
}

static int64_t bitsOf(TypedAttr number) {
  APFloat real(0.0);
  return matchPattern(number, m_ConstantFloat(&real))
             ? real.bitcastToAPInt().getSExtValue()
             : cast<IntegerAttr>(number).getInt();
}

static Expr fromBits(Expr bits, Type type) {
  auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  if (!real)
    return bits;
  if (real.getWidth() < 64)
    bits = bits.convert<arith::TruncIOp>(
        bits.builder().getIntegerType(real.getWidth()));
  Expr scalar = bits.convert<arith::BitcastOp>(real);
  return type == real ? scalar : scalar.convert<vector::BroadcastOp>(type);
}

/// Makes one function of the first member's body. Its last argument says which
/// member it stands for.
LLVMFuncOp Merger::join(MutableArrayRef<Member> members) {
  Member &first = members.front();
  Emitter builder(first.function.getLoc(), first.function);
  Type integer = builder.getI64Type();
  SmallVector<size_t> varying;
  for (size_t place = 0; place < first.numbers.size(); ++place)
    if (llvm::any_of(members, [&](const Member &member) {
          return member.numbers[place] != first.numbers[place];
        }))
      varying.push_back(place);
    else
      first.restore(place);

  LLVMFuncOp joint = first.function.cloneWithoutRegions();
  joint.setSymName((first.function.getSymName() + "_joint").str());
  symbols.insert(joint, builder.getInsertionPoint());
  joint.getBody().takeBody(first.function.getBody());
  Expr row(builder, joint.front().addArgument(integer, joint.getLoc()));
  joint.setFunctionType(LLVM::LLVMFunctionType::get(
      joint.getFunctionType().getReturnType(),
      llvm::to_vector(joint.front().getArgumentTypes())));
  if (varying.empty())
    return joint;

  SmallVector<int64_t> numbers;
  for (const Member &member : members)
    for (size_t place : varying)
      numbers.push_back(bitsOf(member.numbers[place]));
  builder.clearInsertionPoint();
  auto table = LLVM::GlobalOp::create(
      builder, LLVM::LLVMArrayType::get(integer, numbers.size()),
      /*isConstant=*/true, LLVM::Linkage::Private,
      (joint.getSymName() + "_table").str(), builder.getI64TensorAttr(numbers));
  symbols.insert(table, joint->getIterator());

  builder.setInsertionPointToStart(&joint.front());
  auto at = [&](Value address, LLVM::GEPArg index) -> Value {
    return LLVM::GEPOp::create(builder, address.getType(), integer, address,
                               ArrayRef(index));
  };
  Value own = at(LLVM::AddressOfOp::create(builder, table),
                 Value(row * std::ssize(varying)));
  for (auto [column, place] : llvm::enumerate(varying)) {
    Expr bits(builder,
              LLVM::LoadOp::create(builder, integer,
                                   at(own, static_cast<int32_t>(column))));
    arith::ConstantOp free = first.constants[place];
    free.replaceAllUsesWith(Value(fromBits(bits, free.getType())));
  }
  return joint;
}

/// A function whose address is taken stays, and calls the joint one.
void Merger::replace(LLVMFuncOp function, LLVMFuncOp joint, int64_t row) {
  if (!addressed.contains(function)) {
    replacements[FlatSymbolRefAttr::get(function)] = {joint, row};
    symbols.erase(function);
    return;
  }
  function.eraseBody();
  Emitter builder(function.getLoc(), function.getContext());
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  callRow(builder, joint, function.getArguments(), row);
  LLVM::ReturnOp::create(builder, ValueRange());
}

void Merger::mergeAmong(ArrayRef<LLVMFuncOp> functions) {
  SmallVector<SmallVector<Member, 0>> groups;
  for (LLVMFuncOp function : functions) {
    function.walk([&](LLVM::CallOp call) { redirect(call); });
    if (function.getLinkage() != LLVM::Linkage::Internal ||
        !function.getResultTypes().empty())
      continue;
    Member member(function);
    auto *same = llvm::find_if(groups, [&](MutableArrayRef<Member> group) {
      return group.front().hash == member.hash && group.front().matches(member);
    });
    (same == groups.end() ? groups.emplace_back() : *same)
        .push_back(std::move(member));
  }
  for (MutableArrayRef<Member> group : groups) {
    if (group.size() == 1) {
      for (size_t place = 0; place < group.front().numbers.size(); ++place)
        group.front().restore(place);
      continue;
    }
    LLVMFuncOp joint = join(group);
    for (auto [row, member] : llvm::enumerate(group))
      replace(member.function, joint, static_cast<int64_t>(row));
  }
}

/// Callees go first, since their callers may be equal once they are joined.
void Merger::run() {
  std::map<int, SmallVector<LLVMFuncOp>> byHeight;
  for (auto function : cast<ModuleOp>(symbols.getOp()).getOps<LLVMFuncOp>())
    byHeight[heightOf(function)].push_back(function);
  for (const auto &[height, functions] : byHeight)
    mergeAmong(functions);
}

} // namespace espalier
