// Arithmetic on IR values with C++ operators.

#include "espalier/Dialect/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::arith;

namespace espalier {

static Expr splat(Emitter &builder, Type type, TypedAttr element) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    element = DenseElementsAttr::get(shaped, Attribute(element));
  return {builder, ConstantOp::create(builder, element)};
}

static bool isFloat(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}

Expr realConstant(Emitter &builder, Type type, double number) {
  return splat(builder, type,
               builder.getFloatAttr(getElementTypeOrSelf(type), number));
}

Expr integerConstant(Emitter &builder, Type type, int64_t number) {
  if (isFloat(type))
    return realConstant(builder, type, static_cast<double>(number));
  return splat(builder, type,
               builder.getIntegerAttr(getElementTypeOrSelf(type), number));
}

template <typename FloatOp, typename IntegerOp>
static Expr arithmetic(Expr lhs, Value rhs) {
  return isFloat(lhs.type()) ? lhs.apply<FloatOp>(rhs)
                             : lhs.apply<IntegerOp>(rhs);
}

static Expr compare(CmpFPredicate real, CmpIPredicate integer, Expr lhs,
                    Value rhs) {
  Emitter &builder = lhs.builder();
  return {builder, isFloat(lhs.type())
                       ? builder.createOrFold<CmpFOp>(real, lhs, rhs)
                       : builder.createOrFold<CmpIOp>(integer, lhs, rhs)};
}

Expr operator+(Expr a, Expr b) { return arithmetic<AddFOp, AddIOp>(a, b); }
Expr operator-(Expr a, Expr b) { return arithmetic<SubFOp, SubIOp>(a, b); }
Expr operator*(Expr a, Expr b) { return arithmetic<MulFOp, MulIOp>(a, b); }
Expr operator/(Expr a, Expr b) { return arithmetic<DivFOp, DivSIOp>(a, b); }
Expr operator&(Expr a, Expr b) { return a.apply<AndIOp>(b); }
Expr operator|(Expr a, Expr b) { return a.apply<OrIOp>(b); }
Expr operator^(Expr a, Expr b) { return a.apply<XOrIOp>(b); }
Expr operator<<(Expr a, Expr b) { return a.apply<ShLIOp>(b); }
Expr operator>>(Expr a, Expr b) { return a.apply<ShRSIOp>(b); }

Expr operator==(Expr a, Expr b) {
  return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, a, b);
}
Expr operator!=(Expr a, Expr b) {
  return compare(CmpFPredicate::UNE, CmpIPredicate::ne, a, b);
}
Expr operator<(Expr a, Expr b) {
  return compare(CmpFPredicate::OLT, CmpIPredicate::slt, a, b);
}
Expr operator<=(Expr a, Expr b) {
  return compare(CmpFPredicate::OLE, CmpIPredicate::sle, a, b);
}
Expr operator>(Expr a, Expr b) { return b < a; }
Expr operator>=(Expr a, Expr b) { return b <= a; }

Expr operator-(Expr operand) {
  return isFloat(operand.type()) ? operand.apply<NegFOp>() : 0 - operand;
}

Expr magnitude(Expr x) { return x.apply<math::AbsFOp>(); }
Expr squareRoot(Expr x) { return x.apply<math::SqrtOp>(); }

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  return condition.apply<SelectOp>(ifTrue, ifFalse);
}

Expr zeroUnless(Expr condition, Expr value) {
  return select(condition, value, like(value, 0));
}

Type lanesOf(Type element, int64_t lanes) {
  return lanes == 1 ? element : VectorType::get(lanes, element);
}

int64_t laneCount(Expr value) {
  auto vector = dyn_cast<VectorType>(value.type());
  return vector ? vector.getNumElements() : 1;
}

Expr multiplyAdd(Expr a, Expr b, Expr c) {
  if (laneCount(a) > 1)
    return a.apply<vector::FMAOp>(b, c);
  return a.apply<LLVM::FMulAddOp>(b, c);
}

Expr bitsOf(Expr x) {
  Type integer = x.builder().getIntegerType(
      getElementTypeOrSelf(x.type()).getIntOrFloatBitWidth());
  return x.convert<arith::BitcastOp>(lanesOf(integer, laneCount(x)));
}

} // namespace espalier
