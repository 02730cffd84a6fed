// A generated function's access to the runtime's frame.

#include "FrameCode.h"

using namespace mlir;

namespace espalier::cpu {

static SmallVector<Type> argumentsOf(FrameCode::Kind kind, Builder builder) {
  SmallVector<Type> types = {builder.getType<LLVM::LLVMPointerType>()};
  if (kind != FrameCode::Kind::Phase)
    types.append(2, builder.getI64Type());
  return types;
}

FrameCode::FrameCode(Workspace &workspace, Location loc, StringRef name,
                     Kind kind)
    : Code(workspace.output, loc, name,
           argumentsOf(kind, Builder(loc.getContext())), kind != Kind::Step),
      workspace(workspace), machine(workspace.machine) {}

Type storedType(Type value) {
  if (isa<tree::NodeType>(value) || value.isInteger(1))
    return IntegerType::get(value.getContext(), value.isInteger(1) ? 8 : 32);
  return getElementTypeOrSelf(value);
}

Expr FrameCode::once(Key key, function_ref<Expr()> build) {
  Expr &value = loaded[key];
  if (!value)
    value = atEntry(build);
  return value;
}

static Expr loadMember(FrameCode &code, size_t member, Type type) {
  Ptr bytes{code.frame(), code.getI8Type()};
  return (bytes + static_cast<int64_t>(member)).as(type).load();
}

Expr FrameCode::count(size_t member) {
  return once({member, -1, 0},
              [&] { return loadMember(*this, member, getI64Type()); });
}

Ptr FrameCode::pointer(size_t member, Type element) {
  return {once({member, -1, 0},
               [&] { return loadMember(*this, member, pointerType()); }),
          element};
}

Ptr FrameCode::array(size_t member) { return pointer(member, getI32Type()); }

Ptr FrameCode::parameter(int number, bool held) {
  size_t list =
      held ? ESPALIER_FRAME(heldParameters) : ESPALIER_FRAME(parameters);
  return {ofStruct<abi::Parameter>(
              list, number, offsetof(abi::Parameter, values), pointerType()),
          machine.real};
}

Expr FrameCode::tableRows(int parameter) {
  return ofStruct<abi::Parameter>(ESPALIER_FRAME(parameters), parameter,
                                  offsetof(abi::Parameter, rows), getI64Type());
}

static Ptr ofGradient(FrameCode &code, int parameter, size_t member,
                      Type element) {
  return {code.ofStruct<abi::Gradient>(ESPALIER_FRAME(gradients), parameter,
                                       member, code.pointerType()),
          element};
}

Ptr FrameCode::gradient(int parameter) {
  return ofGradient(*this, parameter, offsetof(abi::Gradient, values),
                    machine.real);
}

Ptr FrameCode::gradientRow(int parameter, Expr row, int64_t width) {
  using abi::Gradient;
  Ptr slotOfRow =
      ofGradient(*this, parameter, offsetof(Gradient, slotOfRow), getI32Type());
  Ptr rowOfSlot =
      ofGradient(*this, parameter, offsetof(Gradient, rowOfSlot), getI32Type());
  when(slotOfRow.row(row) < 0, [&] {
    Ptr slots = inStruct<Gradient>(ESPALIER_FRAME(gradients), parameter,
                                   offsetof(Gradient, numSlots), getI64Type());
    Expr slot = slots.load();
    slots.store(slot + 1);
    slotOfRow.setRow(row, slot);
    rowOfSlot.setRow(slot, row);
    clear(gradient(parameter) + slot * width,
          integer(width * machine.realBytes));
  });
  return gradient(parameter) + slotOfRow.row(row) * width;
}

Expr FrameCode::rowCount(Type row) {
  if (auto key = dyn_cast<tree::KeyType>(row))
    return ofStruct<abi::Keys>(ESPALIER_FRAME(keys),
                               workspace.columnOf(key.getDatum()),
                               offsetof(abi::Keys, count), getI64Type());
  return count(isa<tree::NodeType>(row)   ? ESPALIER_FRAME(numNodes)
               : isa<tree::EdgeType>(row) ? ESPALIER_FRAME(numEdges)
                                          : ESPALIER_FRAME(numExamples));
}

Expr FrameCode::firstEdge(Expr node, Expr slot) {
  return array(ESPALIER_FRAME(edgeBegin))
      .row(node * workspace.schema.numChildSlots + slot);
}

std::pair<Expr, Expr> FrameCode::rangeOf(Type row) {
  if (!isa<tree::EdgeType>(row))
    return {begin(), end()};
  return {firstEdge(begin(), integer(0)), firstEdge(end(), integer(0))};
}

Ptr FrameCode::buffer(int number, Type element) {
  return {ofStruct<void *>(ESPALIER_FRAME(buffers), number, 0, pointerType()),
          element};
}

Expr FrameCode::rowBytes(Value buffer) {
  const BufferLayout &layout = workspace.layoutOf(buffer);
  return layout.table < 0 ? integer(layout.rowBytes)
                          : tableRows(layout.table) * layout.rowBytes;
}

Ptr FrameCode::rowOf(Value value, Expr row) {
  const BufferLayout &layout = workspace.layoutOf(value);
  batch::BufferType type = batch::bufferTypeOf(value);
  if (!bufferBases.contains(value))
    bufferBases[value] = atEntry([&] {
      Ptr base = buffer(layout.number, getI8Type());
      // Every piece of a range uses the start of a local buffer, which so stays
      // in the cache.
      if (layout.local)
        base = base + -rangeOf(type.getRow()).first * rowBytes(value);
      return base.address;
    });
  return (Ptr{bufferBases[value], getI8Type()} + row * rowBytes(value))
      .as(storedType(type.getValue()));
}

Ptr FrameCode::scratch(Type element, int64_t elements) {
  int64_t offset = scratchBytes;
  scratchBytes += static_cast<int64_t>(llvm::alignTo(
      elements * element.getIntOrFloatBitWidth() / 8, abi::alignment));
  workspace.needScratch(scratchBytes);
  return (pointer(ESPALIER_FRAME(scratch), getI8Type()) + offset).as(element);
}

void FrameCode::callHook(size_t member, ArrayRef<Expr> arguments,
                         function_ref<void()> otherwise) {
  Expr hook = pointer(member, getI8Type()).address;
  SmallVector<Value> operands = {hook, frame()};
  llvm::append_range(operands, arguments);
  auto type = LLVM::LLVMFunctionType::get(
      getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(ValueRange(operands).drop_front().getTypes()));
  branch(hook.convert<LLVM::PtrToIntOp>(getI64Type()) != 0, {}, [&](bool set) {
    if (set)
      LLVM::CallOp::create(*this, type, operands);
    else
      otherwise();
    return Exprs();
  });
}

void FrameCode::clear(Ptr start, Expr bytes) {
  LLVM::MemsetOp::create(*this, start.address, constant(*this, getI8Type(), 0),
                         bytes, /*isVolatile=*/false);
}

} // namespace espalier::cpu
