// A processor's element-wise functions: polynomials, and the C library.
//
// The C library takes `**` of a real, and angles above 2^11 in f32 or 2^20 in
// f64.

#include "FrameCode.h"

#include "espalier/Dialect/Tree/Functions/Polynomials.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace espalier::cpu {

/// Calls a function of the C library's on each lane.
static Expr callLibrary(Code &code, StringRef name, ArrayRef<Expr> arguments) {
  Type real = getElementTypeOrSelf(arguments.front().type());
  std::string symbol = (name + (real.isF32() ? "f" : "")).str();
  auto callee = code.module().lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (!callee) {
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointToEnd(code.module().getBody());
    callee = LLVM::LLVMFuncOp::create(
        code, symbol,
        LLVM::LLVMFunctionType::get(real,
                                    SmallVector<Type>(arguments.size(), real)));
  }
  Exprs results;
  for (int64_t i = 0; i < laneCount(arguments.front()); ++i) {
    auto scalars = llvm::map_to_vector(
        arguments, [&](Expr argument) -> Value { return lane(argument, i); });
    results.push_back(
        code.wrap(LLVM::CallOp::create(code, callee, scalars).getResult()));
  }
  return fromLanes(results);
}

/// The same in a function of its own, which is marked as cold so that the
/// caller spills its registers only on the way there.
static Expr callRarely(FrameCode &code, StringRef name, Expr x) {
  Ptr place = code.scratch(code.machine.real, laneCount(x));
  place.store(x);
  code.callShared(
      ("rare_" + name).str(), {place.address, code.integer(laneCount(x))},
      [&](FrameCode &rare) {
        rare.function().setPassthroughAttr(rare.getStrArrayAttr({"cold"}));
        rare.loop(rare.integer(0), rare.argument(1), [&](Expr i) {
          Ptr own = Ptr{rare.argument(0), rare.machine.real} + i;
          own.store(callLibrary(rare, name, own.load()));
        });
      });
  return place.load(laneCount(x));
}

/// The library takes the angles that are too large for the polynomial.
static Expr shiftedSine(FrameCode &code, StringRef inC, Expr x, int quarters) {
  if (code.isPlain())
    return callLibrary(code, inC, x);
  Expr near = polynomials::sine(x, quarters),
       far = magnitude(x) > polynomials::sineLimit(x), any = far;
  if (laneCount(x) > 1)
    any = code.wrap(
        vector::ReductionOp::create(code, vector::CombiningKind::OR, far));
  return code.branch(any, x.type(), [&](bool taken) {
    return Exprs{taken ? select(far, callRarely(code, inC, x), near) : near};
  })[0];
}

Expr FrameCode::approximate(Expr (*polynomial)(Expr), StringRef inC, Expr x) {
  return isPlain() ? callLibrary(*this, inC, x) : polynomial(x);
}

Expr FrameCode::logarithm(Expr x) {
  return approximate(polynomials::log, "log", x);
}

Expr FrameCode::sine(Expr x) { return shiftedSine(*this, "sin", x, 0); }
Expr FrameCode::cosine(Expr x) { return shiftedSine(*this, "cos", x, 1); }

Expr FrameCode::power(Expr base, Expr exponent) {
  return callLibrary(*this, "pow", {base, exponent});
}

Expr FrameCode::exactRemainder(Expr a, Expr b) {
  return callLibrary(*this, "fmod", {a, b});
}

Expr FrameCode::maximum(Expr a, Expr b) {
  return wrap(arith::MaximumFOp::create(*this, a, b));
}

Expr FrameCode::minimum(Expr a, Expr b) {
  return wrap(arith::MinimumFOp::create(*this, a, b));
}

} // namespace espalier::cpu
