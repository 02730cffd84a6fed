// Which of a case's values are the same for many rows, and the code that then
// computes them once.

#ifndef ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_DEPENDENCE_H
#define ESPALIER_LIB_DIALECT_TREE_TRANSFORMS_DEPENDENCE_H

#include "Slice.h"

#include "mlir/IR/IRMapping.h"

namespace espalier::tree {

/// What a value is computed from.
struct Source {
  enum class Kind : uint8_t {
    Weights, ///< Parameters and constants alone.
    Key,     ///< Those, and one discrete field of one node.
    Choice,  ///< Parts of parameters that something else chooses.
    Row,     ///< Anything.
  };
  Kind kind = Kind::Weights;
  FieldOp key; ///< Of Kind::Key.

  /// Whether it can be computed outside the case.
  bool isShared() const { return kind <= Kind::Key; }
  /// What a function of both is computed from.
  Source with(Source other) const;
};

/// The source of each value that a case has now.
class Sources {
public:
  /// Takes the credits off the case's uses of parameters, since code that moves
  /// cannot keep them.
  explicit Sources(CaseOp rowCase);

  Source of(mlir::Value value) const;
  /// That of an op's results. A branch's yield has the branch's.
  Source of(mlir::Operation *op) const;

private:
  Source judge(mlir::Operation *op) const;

  llvm::DenseMap<mlir::Operation *, Source> sources;
};

/// Whether an op reads a class or a vocabulary's value of a node, which is the
/// same at all positions of the axis.
bool isKey(FieldOp field);

/// Whether an op must run for each row, whatever its operands are.
bool staysAtItsRow(mlir::Operation *op);

/// Whether an op runs for many nodes, and not just once for each example.
bool runsForNodes(mlir::Operation *op);

/// About how many simple operations on an element an op takes.
int64_t workOf(mlir::Operation *op);

/// The code of a map that several cases contribute to, with no op twice.
struct CodePool {
  /// Adds what computes a slice's first value. Every leaf becomes `leaf`.
  mlir::Value copyOf(const Slice &slice, mlir::Value leaf = {});
  /// The same, where `copies` has a value of the pool for each leaf.
  mlir::Value copyOf(const Slice &slice, mlir::IRMapping copies);
  /// Moves the code into a new map that yields these values. Returns its case.
  CaseOp moveToMap(mlir::OpBuilder &builder, mlir::Type row,
                   llvm::ArrayRef<mlir::Value> values, llvm::StringRef label);

  mlir::Block code;
};

} // namespace espalier::tree

#endif
