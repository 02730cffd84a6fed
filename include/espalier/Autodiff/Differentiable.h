// Derivative rules: the interface, and what a rule may do.

#ifndef ESPALIER_AUTODIFF_DIFFERENTIABLE_H
#define ESPALIER_AUTODIFF_DIFFERENTIABLE_H

#include "espalier/Dialect/Expr.h"

#include "mlir/IR/OpDefinition.h"

namespace espalier::autodiff {

/// A rule's view of the adjoint region that is being written. Values passed in
/// are those of the forward op.
class RuleContext {
public:
  /// Builds an adjoint. It runs only if that adjoint is needed.
  using Lazy = llvm::function_ref<Expr()>;

  virtual ~RuleContext() = default;

  /// The adjoint of the op's result.
  virtual Expr adjoint() = 0;
  /// A forward value, as the adjoint region has recomputed it.
  virtual Expr primal(mlir::Value value) = 0;

  /// Adds to an operand's adjoint.
  virtual void send(mlir::Value operand, Lazy contribution) = 0;
  /// Adds the result's adjoint to a range of one axis of an operand's.
  virtual void sendToSlice(mlir::Value operand, int64_t axis,
                           int64_t offset) = 0;
  /// Adds the result's adjoint if a scalar condition holds. Otherwise the
  /// operand is not reached, which is not the same as reached by a zero.
  virtual void sendIf(mlir::Value operand, Expr condition) = 0;
};

/// Attaches the rules to their ops.
void registerRules(mlir::DialectRegistry &registry);

} // namespace espalier::autodiff

#include "espalier/Autodiff/Differentiable.h.inc"

#endif
