// Sums whose length depends on the data, which must not drift as it grows.

#include "Totals.h"
#include "Elements.h"
#include "Families.h"

#include "espalier/Dialect/Batch/Analysis/Collisions.h"
#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;

namespace espalier::codegen {

using tree::Combiner;

bool drifts(Combiner combiner, Type type) {
  return getElementTypeOrSelf(type).isF32() &&
         (combiner == Combiner::Sum || combiner == Combiner::LogSumExp);
}

Exprs emptyTotal(Code &code, Combiner combiner, Type type) {
  Type element = getElementTypeOrSelf(type);
  return {tree::isReal(type)
              ? constant(code, element, tree::startOf(combiner))
              : constant(code, element, tree::integerStartOf(combiner)),
          constant(code, element, 0)};
}

Exprs withTerm(FrameAccess &code, Combiner combiner, ArrayRef<Expr> total,
               Expr term) {
  Expr sum = total[0], residue = total[1];
  if (!drifts(combiner, term.type()))
    return {combine(code, combiner, sum, term), residue};
  if (combiner == Combiner::LogSumExp) {
    residue = zeroUnless(sum >= term, residue);
    std::tie(sum, term) = logSumExpParts(code, sum, term);
  }
  Expr corrected = term - residue, next = sum + corrected;
  residue = (next - sum) - corrected;
  // An infinite total must stay one, and not turn into a NaN.
  return {next, zeroUnless(magnitude(residue) <
                               std::numeric_limits<double>::infinity(),
                           residue)};
}

Expr distanceToResidues(FrameAccess &code, Value buffer) {
  if (!drifts(Combiner::Sum, batch::bufferTypeOf(buffer).getValue()))
    return {};
  auto gradient = buffer.getDefiningOp<batch::GradientOp>();
  if (!gradient)
    return code.count(ESPALIER_FRAME(toResidues));
  Expr distance = ofParameter<abi::Gradient>(
      code, ESPALIER_FRAME(gradients),
      code.layout.parameterOf(gradient.getParameterAttr()),
      offsetof(abi::Gradient, toResidues), code.getI64Type());
  return zeroUnless(code.count(ESPALIER_FRAME(longGradients)) != 0, distance);
}

Expr distanceToResidues(FrameAccess &code, batch::AddOp add) {
  if (!drifts(Combiner::Sum, add.getValue().getType()))
    return {};
  // A gradient goes on from chunk to chunk, so even a row's own word has a sum.
  if (add.getRow() && !batch::repeats(add)) {
    batch::Reach reach = batch::reachOf(add);
    if (batch::isPrivate(reach) || reach == batch::Reach::Neighbour)
      return {};
    if (reach == batch::Reach::Child)
      return code.count(ESPALIER_FRAME(toChildResidues));
    if (reach == batch::Reach::Parent)
      return code.count(ESPALIER_FRAME(toParentResidues));
  }
  return distanceToResidues(code, add.getBuffer());
}

void addAt(FrameAccess &code, Combiner combiner, Ptr place, Expr distance,
           Expr term) {
  Type type = term.type();
  if (type.isInteger(1))
    return storeScalar(place, type,
                       combine(code, combiner, loadScalar(place, type), term));
  int64_t lanes = laneCount(term);
  Expr sum = place.load(lanes);
  if (!distance)
    return place.store(combine(code, combiner, sum, term));
  // At a distance of 0 the total overwrites its residue, which spares a branch.
  Ptr residue = place + distance;
  Exprs total =
      withTerm(code, combiner,
               {sum, zeroUnless(distance != 0, residue.load(lanes))}, term);
  residue.store(total[1]);
  place.store(total[0]);
}

} // namespace espalier::codegen
