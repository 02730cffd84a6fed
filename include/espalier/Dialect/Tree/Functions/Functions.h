// The element-wise functions of reals: all that any stage knows of each.

#ifndef ESPALIER_DIALECT_TREE_FUNCTIONS_FUNCTIONS_H
#define ESPALIER_DIALECT_TREE_FUNCTIONS_FUNCTIONS_H

#include "espalier/Dialect/Expr.h"

namespace espalier::tree {

/// The arithmetic in which targets differ, on scalars and vectors.
class TargetMath {
public:
  virtual ~TargetMath() = default;

  /// Whether this is the plain path, which takes functions from the C library.
  virtual bool isPlain() const = 0;
  /// A function by its polynomial or, on the plain path, by its name in C.
  virtual Expr approximate(Expr (*polynomial)(Expr), llvm::StringRef inC,
                           Expr x) = 0;
  virtual Expr logarithm(Expr x) = 0;
  virtual Expr sine(Expr x) = 0;
  virtual Expr cosine(Expr x) = 0;
  virtual Expr power(Expr base, Expr exponent) = 0;
  /// As `fmod` in C.
  virtual Expr exactRemainder(Expr a, Expr b) = 0;
  /// A NaN on either side is the result.
  virtual Expr maximum(Expr a, Expr b) = 0;
  virtual Expr minimum(Expr a, Expr b) = 0;
};

/// A function of x or, with an arity of 2, of x and y.
struct ElementFunction {
  /// The values of a call, and the adjoint `g` of its result.
  struct Call {
    Expr x, y, result, g;
  };

  llvm::StringRef name;
  llvm::StringRef op; ///< The op that stands for it in the IR.
  unsigned arity = 1;
  /// Otherwise only operators and the prelude reach it.
  bool callable = true;
  /// As for the trait `Costly`.
  bool costly = false;
  /// Computes it of constants.
  double (*fold)(double x, double y) = nullptr;
  /// For each operand, `g` times the partial derivative; null if it has none.
  std::array<Expr (*)(const Call &), 2> adjoints = {};
  /// Computes it on a target; null where LLVM lowers the op itself.
  Expr (*code)(TargetMath &math, Expr x, Expr y) = nullptr;
};

llvm::ArrayRef<ElementFunction> elementFunctions();
/// Each is null if there is no such function.
const ElementFunction *functionNamed(llvm::StringRef name);
const ElementFunction *functionOf(mlir::Operation *op);

} // namespace espalier::tree

#endif
