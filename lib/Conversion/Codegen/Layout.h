// The numbers of a model's declarations, and the program's buffers as the
// runtime will provide them.

#ifndef ESPALIER_LIB_CONVERSION_CODEGEN_LAYOUT_H
#define ESPALIER_LIB_CONVERSION_CODEGEN_LAYOUT_H

#include "espalier/Dialect/Batch/IR/Batch.h"
#include "espalier/Model/Module.h"

namespace espalier::codegen {

llvm::SmallVector<int64_t> rowMajor(llvm::ArrayRef<int64_t> shape);

inline bool isTensor(mlir::Value value) {
  return llvm::isa<mlir::ShapedType>(value.getType());
}

struct BufferLayout {
  int number = -1; ///< Among the frame's buffers.
  int64_t rowBytes = 0;
  int table = -1; ///< As in BufferDecl.
  bool local = false;
  llvm::SmallVector<int64_t> strides;
};

/// How a target keeps a row of reals.
struct Arrangement {
  llvm::SmallVector<int64_t> strides;
  int64_t elements = 0; ///< From one row to the next.
  bool local = false;
};

class Layout {
public:
  Layout(batch::ProgramOp source, Program &program);

  /// Declares the buffers in `program`, with what each means to the runtime.
  void layOut(llvm::function_ref<Arrangement(batch::BufferOp)> arrange);

  const BufferLayout &layoutOf(mlir::Value buffer) const {
    return layouts.at(buffer);
  }
  /// The buffer that holds a derived parameter, or else null.
  mlir::Value bufferOf(int parameter) const {
    return derived.lookup(parameter);
  }
  /// The rows of a domain, as the runtime names them.
  std::pair<BufferDecl::Domain, int> domainOf(mlir::Type row);
  /// The place of some keys in `Frame::keys`, which the runtime is to fill.
  int placeOf(tree::KeyType key);

  int columnOf(mlir::FlatSymbolRefAttr datum) const;
  int parameterOf(mlir::FlatSymbolRefAttr parameter) const;
  int constructorOf(tree::ConstructorOp constructor) const;

  mlir::ModuleOp module; ///< The model.
  Schema schema;
  mlir::Type real;
  int64_t realBytes;

protected:
  int addBuffer(mlir::Type row, int64_t rowBytes, int table, bool local);

  Program &program;

private:
  void declare(batch::BufferOp buffer, const Arrangement &arrangement);
  void record(batch::ExportOp op);
  RepeatsDecl describeRepeats(tree::KeyType key) const;

  batch::ProgramOp source;
  llvm::DenseMap<mlir::Value, BufferLayout> layouts;
  llvm::DenseMap<int, mlir::Value> derived;
  llvm::DenseMap<tree::KeyType, int> repeats;
};

/// The op that shares a buffer with the runtime, or null.
batch::ExportOp exportOf(mlir::Value buffer);

/// The type in memory of the elements of a value.
mlir::Type storedType(mlir::Type value);
/// The type in registers of a scalar. A row is its number.
mlir::Type loweredType(mlir::Type type);

} // namespace espalier::codegen

#endif
