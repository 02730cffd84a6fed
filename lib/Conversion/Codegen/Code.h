// Functions, loops, addresses and vectors: what all code is written with.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_CODE_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_CODE_H

#include "espalier/Dialect/Expr.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace espalier::codegen {

/// An address, and the type of the elements there.
struct Ptr {
  Expr address;
  mlir::Type element;

  Ptr operator+(Expr elements) const;
  Ptr operator+(int64_t elements) const;
  Ptr as(mlir::Type other) const { return {address, other}; }
  /// The address as an i64.
  Expr number() const;

  /// `lanes` consecutive elements: a scalar if that is 1, else a vector.
  Expr load(int64_t lanes = 1) const;
  void store(Expr value) const;
  /// Element `index` of an array of i32, as an i64 like every other integer.
  Expr row(Expr index) const;
  void setRow(Expr index, Expr value) const;
  void prefetch() const;
};

Expr splat(Expr scalar, int64_t lanes);
Expr lane(Expr value, int64_t index);
Expr fromLanes(llvm::ArrayRef<Expr> scalars);
/// The integers from 0 up to `lanes`, one in each lane.
Expr laneNumbers(Emitter &code, mlir::Type integer, int64_t lanes);

Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
Expr ceilDiv(Expr a, Expr b);

/// Of numbers that are not negative.
Expr quotient(Expr a, int64_t b);
Expr remainder(Expr a, int64_t b);

using Indices = llvm::SmallVector<Expr, 4>;
Indices unflatten(Expr flat, llvm::ArrayRef<int64_t> shape);

/// An index forced into 0 up to `size`, so that no data can lead outside a
/// tensor.
Expr inBounds(Expr index, Expr size);

/// Adds a function with no result and an empty body to a module.
mlir::LLVM::LLVMFuncOp addFunction(mlir::ModuleOp module, mlir::Location loc,
                                   llvm::StringRef name,
                                   llvm::ArrayRef<mlir::Type> arguments,
                                   bool exported);

/// A builder for the body of one function.
class Code : public Emitter {
public:
  /// Stands in a function that has only its return so far, and whose pointers
  /// are to this address space.
  Code(mlir::Operation *function, unsigned addressSpace);
  Code(const Code &) = delete;
  Code &operator=(const Code &) = delete;
  virtual ~Code() = default;

  mlir::LLVM::LLVMFuncOp function() const {
    return llvm::cast<mlir::LLVM::LLVMFuncOp>(definition);
  }
  mlir::ModuleOp module() const {
    return definition->getParentOfType<mlir::ModuleOp>();
  }
  Expr argument(unsigned number) {
    return wrap(definition->getRegion(0).getArgument(number));
  }
  Expr wrap(mlir::Value value) { return {*this, value}; }
  Expr integer(int64_t number) { return constant(*this, getI64Type(), number); }
  mlir::Type pointerType() {
    return getType<mlir::LLVM::LLVMPointerType>(addressSpace);
  }

  /// From now on, `atEntry` builds where the builder now stands.
  void markEntry();
  /// Builds something at the start of the function, where it is computed once.
  Expr atEntry(llvm::function_ref<Expr()> build);

  void call(mlir::LLVM::LLVMFuncOp callee, llvm::ArrayRef<Expr> arguments);

  /// A loop that carries values from one round to the next.
  Exprs fold(Expr begin, Expr end, Expr step, llvm::ArrayRef<Expr> start,
             llvm::function_ref<Exprs(Expr index, const Exprs &carried)> body);
  void loop(Expr begin, Expr end, Expr step,
            llvm::function_ref<void(Expr)> body);
  void loop(Expr begin, Expr end, llvm::function_ref<void(Expr)> body) {
    loop(begin, end, integer(1), body);
  }
  /// Runs over 0 up to `count`, with no loop if that is 0 or 1.
  void repeat(int64_t count, llvm::function_ref<void(Expr)> body);
  /// Runs over pieces of a range. They have about the same size, which is a
  /// multiple of `grain` and no more than `most`, itself such a multiple.
  void pieces(Expr begin, Expr end, int64_t most, int64_t grain,
              llvm::function_ref<void(Expr begin, Expr end)> body);

  Exprs branch(Expr condition, mlir::TypeRange results,
               llvm::function_ref<Exprs(bool taken)> body);
  void when(Expr condition, llvm::function_ref<void()> body);

private:
  Exprs wrapAll(mlir::ValueRange values);

  mlir::Operation *definition;
  unsigned addressSpace;
  mlir::Operation *endOfEntry = nullptr;
};

inline llvm::SmallVector<mlir::Value> valuesOf(llvm::ArrayRef<Expr> exprs) {
  return {exprs.begin(), exprs.end()};
}

} // namespace espalier::codegen

#endif
