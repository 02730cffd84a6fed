// Spares buffers with large rows the passes that only copy data or clear.
//
// A leaf's row that is only a field or zeros is not stored, and readers go to
// its source. If a field needs another layout, the runtime copies each distinct
// value once a batch. An adjoint is not cleared: a flag for each row sends the
// first addition to a row of zeros for its other operand.

#include "LargeRows.h"

#include "Codegen/Structure.h"

#include "espalier/Dialect/Batch/Analysis/Positions.h"
#include "espalier/Dialect/Costs.h"
#include "espalier/Dialect/Tree/IR/Axis.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace espalier::cpu {

using tree::shapeOf;

static bool isLarge(const Workspace &workspace, Value buffer) {
  if (!workspace.machine.fuse || !buffer.getDefiningOp<batch::BufferOp>() ||
      batch::alongOf(buffer) != batch::Along::Outside)
    return false;
  const BufferLayout &layout = workspace.layoutOf(buffer);
  return layout.rowBytes >= costs::largeRowBytes && !layout.local;
}

static SmallVector<tree::ConstructorOp> constructorsOf(batch::StoreOp store) {
  return batch::constructorsOf(store->getParentOfType<batch::RangeOp>());
}

/// Whether another use of a buffer writes none of the rows that a store does.
static bool leavesAlone(Operation *user, batch::StoreOp store) {
  auto other = dyn_cast<batch::StoreOp>(user);
  if (!other)
    return isa<batch::LoadOp>(user);
  auto isShared = [&](tree::ConstructorOp constructor) {
    return llvm::is_contained(constructorsOf(store), constructor);
  };
  return other == store ||
         (other.getRow() == user->getParentOfType<batch::RowsOp>().getRow() &&
          llvm::none_of(constructorsOf(other), isShared));
}

/// Whether a buffer's rows lie as they would within a tensor of some shape.
static bool liesAsIn(const Workspace &workspace, Value buffer,
                     ArrayRef<int64_t> whole) {
  return llvm::all_of(
      llvm::zip(whole, workspace.layoutOf(buffer).strides, rowMajor(whole)),
      [](auto axis) {
        auto [size, stride, original] = axis;
        return size == 1 || stride == original;
      });
}

bool isForwarded(const Workspace &workspace, batch::StoreOp store) {
  auto rows = dyn_cast<batch::RowsOp>(store->getParentOp());
  if (!rows || store.getRow() != rows.getRow() ||
      !isa<tree::NodeType>(rows.getRow().getType()) ||
      !isLarge(workspace, store.getBuffer()))
    return false;
  auto field = store.getValue().getDefiningOp<tree::FieldOp>();
  return (field ? field.getRow() == rows.getRow() && !field.getHeld() &&
                      !tree::readsPerDatum(field)
                : matchPattern(store.getValue(), m_PosZeroFloat())) &&
         llvm::all_of(store.getBuffer().getUsers(), [&](Operation *user) {
           return leavesAlone(user, store);
         });
}

static bool onlyAccumulatesWholeRows(Value buffer) {
  return llvm::any_of(buffer.getUsers(), llvm::IsaPred<batch::ClearOp>) &&
         llvm::all_of(buffer.getUsers(), [](Operation *user) {
           auto add = dyn_cast<batch::AddOp>(user);
           return add ? add.getIndices().empty()
                      : isa<batch::ClearOp, batch::LoadOp>(user);
         });
}

std::optional<Ptr> addedFlagOf(FrameCode &code, Value buffer, Expr row) {
  if (!isLarge(code.workspace, buffer) || !onlyAccumulatesWholeRows(buffer))
    return std::nullopt;
  return code.buffer(code.workspace.flagsOf(buffer), code.getI8Type()) + row;
}

/// A node's field in a buffer's layout: in the dataset if it lies that way
/// there, and otherwise in the runtime's copy.
static Ptr fieldLaidOutAs(FrameCode &code, Value buffer, tree::FieldOp field,
                          Expr node) {
  if (liesAsIn(code.workspace, buffer, shapeOf(field.getType())))
    return fieldAddress(code, field, node);

  auto [number, copy] = code.workspace.copyOf(field);
  auto member = [&](size_t offset, Type element) -> Ptr {
    return {code.ofStruct<abi::Field>(ESPALIER_FRAME(fieldCopies), number,
                                      offset, code.pointerType()),
            element};
  };
  Expr slot = member(offsetof(abi::Field, entry), code.getI32Type()).row(node);
  return member(offsetof(abi::Field, pool), code.machine.real) +
         slot * copy.slotElements();
}

Ptr contentsOf(FrameCode &code, Value buffer, Expr row) {
  Ptr contents = code.rowOf(buffer, row);
  auto replaceIf = [&](Expr condition, Ptr other) {
    contents.address = select(condition, other.address, contents.address);
  };
  int64_t bytes = code.workspace.layoutOf(buffer).rowBytes;
  if (std::optional<Ptr> added = addedFlagOf(code, buffer, row))
    replaceIf(added->load() == 0, code.zeros(bytes));
  for (Operation *user : buffer.getUsers()) {
    auto store = dyn_cast<batch::StoreOp>(user);
    if (!store || !isForwarded(code.workspace, store))
      continue;
    auto field = store.getValue().getDefiningOp<tree::FieldOp>();
    replaceIf(hasConstructor(code, row, constructorsOf(store)),
              field ? fieldLaidOutAs(code, buffer, field, row)
                    : code.zeros(bytes));
  }
  return contents;
}

} // namespace espalier::cpu
