// A generated function's access to the runtime's frame.

#ifndef ESPALIER_LIB_CONVERSION_BATCHTOCPU_FRAMECODE_H
#define ESPALIER_LIB_CONVERSION_BATCHTOCPU_FRAMECODE_H

#include "Code.h"
#include "Workspace.h"

#include <map>

namespace espalier::cpu {

/// The offset of a member of the frame, for `FrameCode::count` and `array`.
#define ESPALIER_FRAME(member) offsetof(::espalier::abi::Frame, member)

/// A function of the frame, and of the two ends of a range if it is a step.
class FrameCode : public Code {
public:
  enum class Kind : uint8_t { Phase, Step, Pack };
  FrameCode(Workspace &workspace, mlir::Location loc, llvm::StringRef name,
            Kind kind);

  Expr frame() { return argument(0); }
  Expr begin() { return argument(1); }
  Expr end() { return argument(2); }

  /// Members of the frame. These and the rest are loaded once, on entry.
  Expr count(size_t member);
  Ptr array(size_t member);
  Ptr pointer(size_t member, mlir::Type element);

  /// A member of element `index` of one of the frame's arrays of structs.
  template <typename Struct>
  Ptr inStruct(size_t array, int index, size_t member, mlir::Type type) {
    return (pointer(array, getI8Type()) +
            static_cast<int64_t>(index * sizeof(Struct) + member))
        .as(type);
  }
  /// What such a member holds, if that never changes.
  template <typename Struct>
  Expr ofStruct(size_t array, int index, size_t member, mlir::Type type) {
    return once({array, index, member}, [&] {
      return inStruct<Struct>(array, index, member, type).load();
    });
  }

  Ptr parameter(int number, bool held = false);
  Expr tableRows(int parameter);
  Ptr gradient(int parameter);
  /// The gradient of a table's row, which is claimed and zeroed on first use.
  Ptr gradientRow(int parameter, Expr row, int64_t width);

  Expr rowCount(mlir::Type row);
  /// The first edge of a child field, or of the next node's if `slot` is past
  /// the last.
  Expr firstEdge(Expr node, Expr slot);
  /// The rows of a domain that a step covers: its own, or the edges below them.
  std::pair<Expr, Expr> rangeOf(mlir::Type row);

  Ptr buffer(int number, mlir::Type element);
  Expr rowBytes(mlir::Value buffer);
  /// The address of a buffer's row; of row 0 even if the buffer is local.
  Ptr rowOf(mlir::Value buffer, Expr row);
  /// Uninitialised space that lasts until the function returns.
  Ptr scratch(mlir::Type element, int64_t elements);

  void clear(Ptr start, Expr bytes);

  /// Calls one of the frame's functions with the frame and further arguments
  /// or, if it is not set, runs `otherwise`.
  void callHook(size_t member, llvm::ArrayRef<Expr> arguments,
                llvm::function_ref<void()> otherwise);

  Workspace &workspace;
  const Machine &machine;

private:
  using Key = std::tuple<size_t, int, size_t>;
  Expr once(Key key, llvm::function_ref<Expr()> build);

  std::map<Key, Expr> loaded;
  llvm::DenseMap<mlir::Value, Expr> bufferBases;
  int64_t scratchBytes = 0;
};

/// The type in memory of the elements of a value.
mlir::Type storedType(mlir::Type value);

} // namespace espalier::cpu

#endif
