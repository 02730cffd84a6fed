// Functions, loops, addresses and vectors.

#include "Code.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::codegen {

static unsigned alignmentOf(Type element) {
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() / 8 : 8;
}

Ptr Ptr::operator+(Expr elements) const {
  if (matchPattern(Value(elements), m_Zero()))
    return *this;
  Emitter &builder = address.builder();
  return {{builder, LLVM::GEPOp::create(builder, address.type(), element,
                                        address, ValueRange{elements})},
          element};
}

Ptr Ptr::operator+(int64_t elements) const {
  Emitter &builder = address.builder();
  return *this + constant(builder, builder.getI64Type(), elements);
}

Expr Ptr::number() const {
  return address.convert<LLVM::PtrToIntOp>(address.builder().getI64Type());
}

Expr Ptr::load(int64_t lanes) const {
  Emitter &builder = address.builder();
  return {builder, LLVM::LoadOp::create(builder, lanesOf(element, lanes),
                                        address, alignmentOf(element))};
}

void Ptr::store(Expr value) const {
  LLVM::StoreOp::create(address.builder(), value, address,
                        alignmentOf(element));
}

Expr Ptr::row(Expr index) const {
  return (*this + index)
      .load()
      .convert<arith::ExtSIOp>(index.builder().getI64Type());
}

void Ptr::setRow(Expr index, Expr value) const {
  (*this + index).store(value.convert<arith::TruncIOp>(element));
}

void Ptr::prefetch() const {
  LLVM::Prefetch::create(address.builder(), address, /*rw=*/0, /*hint=*/3,
                         /*cache=*/1);
}

Expr splat(Expr scalar, int64_t lanes) {
  return lanes == 1 ? scalar
                    : scalar.convert<vector::BroadcastOp>(
                          lanesOf(scalar.type(), lanes));
}

Expr lane(Expr value, int64_t index) {
  return laneCount(value) == 1 ? value : value.apply<vector::ExtractOp>(index);
}

Expr fromLanes(ArrayRef<Expr> scalars) {
  Expr result = splat(scalars.front(), std::ssize(scalars));
  for (int64_t i = 1; i < std::ssize(scalars); ++i)
    result = scalars[i].apply<vector::InsertOp>(result, i);
  return result;
}

Expr laneNumbers(Emitter &code, Type integer, int64_t lanes) {
  if (lanes == 1)
    return constant(code, integer, 0);
  auto numbers = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
    return Attribute(code.getIntegerAttr(integer, i));
  });
  return {code, arith::ConstantOp::create(
                    code, DenseElementsAttr::get(
                              VectorType::get(lanes, integer), numbers))};
}

Expr min(Expr a, Expr b) { return a.apply<arith::MinSIOp>(b); }
Expr max(Expr a, Expr b) { return a.apply<arith::MaxSIOp>(b); }
Expr ceilDiv(Expr a, Expr b) { return (a + b - 1) / b; }

Expr quotient(Expr a, int64_t b) { return a.apply<arith::DivUIOp>(like(a, b)); }
Expr remainder(Expr a, int64_t b) {
  return a.apply<arith::RemUIOp>(like(a, b));
}

Indices unflatten(Expr flat, ArrayRef<int64_t> shape) {
  Indices indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    indices[axis] = remainder(flat, shape[axis]);
    flat = quotient(flat, shape[axis]);
  }
  if (!shape.empty())
    indices.front() = flat;
  return indices;
}

Expr inBounds(Expr index, Expr size) {
  return min(max(index, like(index, 0)), size - 1);
}

LLVM::LLVMFuncOp addFunction(ModuleOp module, Location loc, StringRef name,
                             ArrayRef<Type> arguments, bool exported) {
  auto builder = Emitter::atBlockEnd(loc, module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      builder, name,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  arguments),
      exported ? LLVM::Linkage::External : LLVM::Linkage::Internal);
  function.setNoInline(true);
  function.setNoUnwind(true);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  LLVM::ReturnOp::create(builder, ValueRange());
  return function;
}

Code::Code(Operation *function, unsigned addressSpace)
    : Emitter(function->getLoc(), function->getContext()), definition(function),
      addressSpace(addressSpace) {
  setInsertionPoint(function->getRegion(0).front().getTerminator());
  markEntry();
}

void Code::markEntry() {
  endOfEntry = arith::ConstantOp::create(*this, getI64IntegerAttr(0));
}

Expr Code::atEntry(function_ref<Expr()> build) {
  InsertionGuard guard(*this);
  setInsertionPoint(endOfEntry);
  return build();
}

Exprs Code::wrapAll(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return wrap(value); });
}

void Code::call(LLVM::LLVMFuncOp callee, ArrayRef<Expr> arguments) {
  LLVM::CallOp::create(*this, callee, valuesOf(arguments));
}

Exprs Code::fold(Expr begin, Expr end, Expr step, ArrayRef<Expr> start,
                 function_ref<Exprs(Expr, const Exprs &)> body) {
  auto op = scf::ForOp::create(*this, begin, end, step, valuesOf(start),
                               [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  Exprs next =
      body(wrap(op.getInductionVar()), wrapAll(op.getRegionIterArgs()));
  scf::YieldOp::create(*this, valuesOf(next));
  return wrapAll(op.getResults());
}

void Code::loop(Expr begin, Expr end, Expr step,
                function_ref<void(Expr)> body) {
  fold(begin, end, step, {}, [&](Expr index, const Exprs &) {
    body(index);
    return Exprs();
  });
}

void Code::repeat(int64_t count, function_ref<void(Expr)> body) {
  if (count == 1)
    body(integer(0));
  else if (count > 1)
    loop(integer(0), integer(count), body);
}

void Code::pieces(Expr begin, Expr end, int64_t most, int64_t grain,
                  function_ref<void(Expr, Expr)> body) {
  Expr count = max(end - begin, integer(1));
  Expr even = ceilDiv(count, ceilDiv(count, integer(most)));
  Expr size = ceilDiv(even, integer(grain)) * grain;
  loop(begin, end, size,
       [&](Expr first) { body(first, min(first + size, end)); });
}

Exprs Code::branch(Expr condition, TypeRange results,
                   function_ref<Exprs(bool)> body) {
  auto op = scf::IfOp::create(*this, results, condition, /*addThenBlock=*/true,
                              /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  for (bool taken : {true, false}) {
    setInsertionPointToStart(taken ? op.thenBlock() : op.elseBlock());
    scf::YieldOp::create(*this, valuesOf(body(taken)));
  }
  return wrapAll(op.getResults());
}

void Code::when(Expr condition, function_ref<void()> body) {
  branch(condition, {}, [&](bool taken) {
    if (taken)
      body();
    return Exprs();
  });
}

} // namespace espalier::codegen
