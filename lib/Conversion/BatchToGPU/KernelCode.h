// Kernels, and what the code of one of their tasks is written with.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOGPU_KERNELCODE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOGPU_KERNELCODE_H

#include "Codegen/FrameAccess.h"

#include "espalier/Model/DeviceABI.h"

namespace espalier::gpu {

using namespace codegen; // NOLINT(google-build-using-namespace)

inline constexpr int64_t threads = abi::workgroupSize;

/// A program's buffers, which are all dense and row-major, and its constants.
class DeviceLayout : public Layout {
public:
  DeviceLayout(batch::ProgramOp source, Program &program);

  /// Where a constant's elements begin among the program's, in reals.
  int64_t placeOf(mlir::DenseElementsAttr constant);

  DeviceCode &device;

private:
  llvm::DenseMap<mlir::Attribute, int64_t> constants;
};

/// A `gpu.func` of two addresses, and its workgroup memory.
class Kernel {
public:
  Kernel(mlir::Block &module, mlir::Location loc, llvm::StringRef name);

  /// The kernel's array of these elements, grown to at least `count`.
  mlir::LLVM::GlobalOp shared(mlir::Type element, int64_t count);

  mlir::Operation *function;

private:
  llvm::DenseMap<mlir::Type, mlir::LLVM::GlobalOp> arrays;
};

/// Code for one thread of a kernel. Indices within a row or a workgroup are
/// i32; rows and workgroups are i64.
class KernelCode : public FrameAccess {
public:
  KernelCode(DeviceLayout &layout, Kernel &kernel);

  Expr small(int64_t number) { return constant(*this, getI32Type(), number); }
  Expr narrow(Expr wide);
  Expr widen(Expr index);

  Expr thread();
  /// Among all of the launch's.
  Expr launchWorkgroup();
  /// Waits for the workgroup, whose writes to any memory are then seen by all
  /// of it.
  void barrier();

  Ptr shared(mlir::Type element, int64_t count);
  /// Reals that the workgroup shares.
  virtual Ptr temporary(int64_t count) { return shared(layout.real, count); }
  /// Reals that are the thread's own.
  Ptr own(int64_t count);

  /// Combines `part` over each run of `lanes` threads, in a fixed order. The
  /// whole workgroup takes part, and can then read the results.
  Ptr combineRuns(Expr part, int64_t lanes, tree::Combiner combiner);

  /// A member of element `index` of an array of structs.
  template <typename Struct>
  Expr member(Expr array, Expr index, size_t offset, mlir::Type type) {
    return (Ptr{array, getI8Type()} + (index * sizeof(Struct) + offset))
        .as(type)
        .load();
  }

  Expr fieldIndex(mlir::Type, Expr row) override { return row; }

  // In Math.cpp.
  bool isPlain() const override { return false; }
  Expr approximate(Expr (*polynomial)(Expr), llvm::StringRef inC,
                   Expr x) override;
  Expr logarithm(Expr x) override;
  Expr sine(Expr x) override;
  Expr cosine(Expr x) override;
  Expr power(Expr base, Expr exponent) override;
  Expr exactRemainder(Expr a, Expr b) override;
  Expr maximum(Expr a, Expr b) override;
  Expr minimum(Expr a, Expr b) override;

  DeviceLayout &device;

protected:
  llvm::DenseMap<mlir::Type, int64_t> sharedInUse;

private:
  Kernel &kernel;
};

/// Code for one task. It fills in the task's declaration as it goes.
class TaskCode : public KernelCode {
public:
  /// Stands where `at` does.
  TaskCode(DeviceLayout &layout, Kernel &kernel, const OpBuilder &at,
           int64_t number, TaskDecl &decl);

  /// Among the task's.
  Expr workgroup() { return launchWorkgroup() - firstWorkgroup(); }
  Expr numWorkgroups();

  /// The task's rows, or examples, have the places 0 up to this.
  Expr numPlaces() { return places; }
  Expr rowAt(Expr place);
  /// Runs over the rows of the example at a place.
  void forRowsOfExample(Expr place, llvm::function_ref<void(Expr row)> body);

  /// In workgroup memory while there is room, and then in global memory.
  Ptr temporary(int64_t count) override;
  /// Tells the optimiser that a row of a table has a gradient.
  void stamp(int parameter, Expr row);

  TaskDecl &decl;

private:
  Expr ofTask(size_t offset, mlir::Type type, int64_t back = 0);
  Expr firstWorkgroup();

  int64_t number;
  Expr begin, places;
  Ptr list;
};

inline int64_t powerOfTwoFor(int64_t count) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(count, 1)));
}
inline int64_t piecesFor(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}
inline int64_t elementsOf(mlir::Value value) {
  return llvm::product_of(tree::shapeOf(value.getType()));
}
} // namespace espalier::gpu

#endif
