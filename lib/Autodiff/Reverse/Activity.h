// Activity analysis: which values need an adjoint.

#ifndef ESPALIER_LIB_AUTODIFF_REVERSE_ACTIVITY_H
#define ESPALIER_LIB_AUTODIFF_REVERSE_ACTIVITY_H

#include "espalier/Dialect/Tree/IR/Queries.h"

namespace espalier::autodiff {

/// A value is active if it depends on something that is differentiated, and an
/// entry point depends on it, both through real values alone.
class Activity {
public:
  Activity(tree::EntryOp entry, llvm::ArrayRef<mlir::Attribute> wrt);

  bool isActive(mlir::Value value) const {
    return active.contains(tree::finishedColumn(value));
  }
  /// Whether an active value reads this parameter or datum.
  bool reaches(mlir::Attribute symbol) const { return read.contains(symbol); }

  /// Reports each active op that has no derivative.
  mlir::LogicalResult checkDerivatives() const;

private:
  tree::ProgramOp program;
  llvm::DenseSet<mlir::Value> active;
  llvm::DenseSet<mlir::Attribute> read;
};

/// The parameter or datum that an op reads, unless it reads the held copy.
mlir::FlatSymbolRefAttr symbolReadBy(mlir::Operation *op);

} // namespace espalier::autodiff

#endif
