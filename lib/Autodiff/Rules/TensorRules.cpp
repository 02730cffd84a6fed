// Derivative rules of the ops that are not element-wise functions.

#include "Rules.h"

#include "espalier/Dialect/Tree/IR/TensorBuilders.h"

using namespace mlir;
using namespace espalier::tree;

namespace espalier::autodiff {

std::function<Expr(Expr)> memberAdjoint(Combiner combiner, Expr result, Expr g,
                                        OverMembers overMembers) {
  switch (combiner) {
  case Combiner::Sum:
    return [=](Expr) { return g; };
  case Combiner::Max:
  case Combiner::Min: {
    SmallVector<Expr> ties = overMembers(Combiner::Sum, [&](Expr member) {
      return SmallVector<Expr>{zeroUnless(member == result, like(member, 1))};
    });
    Expr part = g / ties.front();
    return [=](Expr member) { return zeroUnless(member == result, part); };
  }
  case Combiner::LogSumExp:
    return [=](Expr member) {
      Expr weight = (member - result).apply<math::ExpOp>();
      return zeroUnless(member != startOf(combiner), g * weight);
    };
  case Combiner::Prod:
    return factorAdjoint(result, g, overMembers);
  }
  llvm_unreachable("unknown combiner");
}

static void rule(arith::SelectOp op, RuleContext &c) {
  Expr condition = c.primal(op.getCondition()), g = c.adjoint();
  if (!isa<ShapedType>(condition.type())) {
    c.sendIf(op.getTrueValue(), condition);
    c.sendIf(op.getFalseValue(), condition == 0);
    return;
  }
  c.send(op.getTrueValue(), [&] { return zeroUnless(condition, g); });
  c.send(op.getFalseValue(), [&] { return select(condition, like(g, 0), g); });
}

static void rule(BroadcastOp op, RuleContext &c) {
  c.send(op.getInput(), [&] {
    size_t rank = shapeOf(op.getType()).size();
    Expr sum =
        collapse(Combiner::Sum, c.adjoint(), otherAxes(rank, op.getAxes()));
    // The sum has the input's axes in the result's order.
    auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(op.getAxes())));
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return op.getAxes()[a] < op.getAxes()[b];
    });
    return broadcast(sum, op.getInput().getType(), order);
  });
}

static void rule(ReshapeOp op, RuleContext &c) {
  c.send(op.getInput(), [&] {
    return c.adjoint().convert<ReshapeOp>(op.getInput().getType());
  });
}

static void rule(SliceOp op, RuleContext &c) {
  c.sendToSlice(op.getInput(), op.getAxisAttr().getInt(),
                op.getOffsetAttr().getInt());
}

static void rule(ConcatOp op, RuleContext &c) {
  int64_t axis = op.getAxisAttr().getInt(), offset = 0;
  for (Value input : op.getInputs()) {
    int64_t size = shapeOf(input.getType())[axis];
    c.send(input, [&] { return slice(c.adjoint(), axis, offset, size); });
    offset += size;
  }
}

/// Indexing and placing are each other's adjoint.
template <typename Opposite, typename Op>
static void pullBackIndexing(Op op, RuleContext &c) {
  c.send(op.getInput(), [&] {
    Emitter &builder = c.adjoint().builder();
    return Expr(builder,
                Opposite::create(builder, op.getInput().getType(), c.adjoint(),
                                 op.getAxis(), c.primal(op.getIndex())));
  });
}

static void rule(IndexOp op, RuleContext &c) {
  pullBackIndexing<PlaceOp>(op, c);
}

static void rule(PlaceOp op, RuleContext &c) {
  pullBackIndexing<IndexOp>(op, c);
}

static void rule(CollapseOp op, RuleContext &c) {
  c.send(op.getInput(), [&] {
    Expr input = c.primal(op.getInput());
    auto spread = [&](Expr value) {
      return broadcast(value, input.type(),
                       otherAxes(shapeOf(input.type()).size(), op.getAxes()));
    };
    auto overMembers = [&](ArrayRef<Combiner> combiners, Terms terms) {
      SmallVector<Expr> totals = terms(input);
      for (auto [total, combiner] : llvm::zip_equal(totals, combiners))
        total = spread(collapse(combiner, total, op.getAxes()));
      return totals;
    };
    return memberAdjoint(op.getCombiner(), spread(c.primal(op)),
                         spread(c.adjoint()), overMembers)(input);
  });
}

static void rule(CumSumOp op, RuleContext &c) {
  c.send(op.getInput(),
         [&] { return c.adjoint().apply<CumSumOp>(!op.getReverse()); });
}

static void rule(ContractOp op, RuleContext &c) {
  std::array<StringRef, 3> terms = op.getTerms();
  for (unsigned side : {0, 1})
    c.send(op->getOperand(side), [&] {
      Emitter &builder = c.adjoint().builder();
      std::string spec =
          (terms[2] + "," + terms[1 - side] + "->" + terms[side]).str();
      return Expr(builder,
                  ContractOp::create(builder, op->getOperand(side).getType(),
                                     spec, c.adjoint(),
                                     c.primal(op->getOperand(1 - side))));
    });
}

static void rule(CrossEntropyOp op, RuleContext &c) {
  c.send(op.getLogits(), [&] {
    Expr logits = c.primal(op.getLogits()), g = c.adjoint();
    Emitter &builder = g.builder();
    // Shifting by the greatest logit, not by their logsumexp, keeps the
    // probabilities exact however large the logits are.
    auto everywhere = [&](Expr scalar) {
      return broadcast(scalar, logits.type(), {});
    };
    Expr top = collapse(Combiner::Max, logits, {0});
    Expr odds = (logits - everywhere(top)).apply<math::ExpOp>();
    Expr hot(builder, PlaceOp::create(builder, logits.type(), g, 0,
                                      c.primal(op.getTarget())));
    return odds * everywhere(g / collapse(Combiner::Sum, odds, {0})) - hot;
  });
}

static void rule(SquaredErrorOp op, RuleContext &c) {
  Expr error = c.primal(op.getLhs()) - c.primal(op.getRhs());
  Expr part = broadcast(c.adjoint(), error.type(), {}) * error;
  c.send(op.getLhs(), [&] { return part; });
  c.send(op.getRhs(), [&] { return -part; });
}

namespace {
template <typename Op>
struct RuleModel : Differentiable::ExternalModel<RuleModel<Op>, Op> {
  void pullBack(Operation *op, RuleContext &context) const {
    rule(cast<Op>(op), context);
  }
};
} // namespace

/// Attaches the rules of those ops that have one.
template <typename... Ops>
static void attachRules(MLIRContext *context) {
  auto attach = [&]<typename Op>(Op op) {
    if constexpr (requires(RuleContext &c) { rule(op, c); })
      Op::template attachInterface<RuleModel<Op>>(*context);
  };
  (attach(Ops()), ...);
}

void registerRules(DialectRegistry &registry) {
  // The tree dialect loads `arith`.
  registry.addExtension(+[](MLIRContext *context, TreeDialect *) {
    attachRules<arith::SelectOp,
#define GET_OP_LIST
#include "espalier/Dialect/Tree/IR/TreeOps.cpp.inc"
                >(context);
  });
}

} // namespace espalier::autodiff
