// A generated function's access to the runtime's frame.

#include "FrameAccess.h"
#include "Families.h"

using namespace mlir;

namespace espalier::codegen {

Expr FrameAccess::once(Key key, function_ref<Expr()> build) {
  Expr &value = loaded[key];
  if (!value)
    value = atEntry(build);
  return value;
}

static Expr loadMember(FrameAccess &code, size_t member, Type type) {
  Ptr bytes{code.frame(), code.getI8Type()};
  return (bytes + static_cast<int64_t>(member)).as(type).load();
}

Expr FrameAccess::count(size_t member) {
  return once({member, -1, 0},
              [&] { return loadMember(*this, member, getI64Type()); });
}

Ptr FrameAccess::pointer(size_t member, Type element) {
  return {once({member, -1, 0},
               [&] { return loadMember(*this, member, pointerType()); }),
          element};
}

Ptr FrameAccess::array(size_t member) { return pointer(member, getI32Type()); }

Ptr FrameAccess::parameter(int number, bool held) {
  if (Value derived = layout.bufferOf(number))
    return rowOf(derived, integer(0));
  size_t list =
      held ? ESPALIER_FRAME(heldParameters) : ESPALIER_FRAME(parameters);
  return {ofParameter<abi::Parameter>(*this, list, number,
                                      offsetof(abi::Parameter, values),
                                      pointerType()),
          layout.real};
}

Expr FrameAccess::tableRows(int parameter) {
  return ofStruct<abi::Parameter>(ESPALIER_FRAME(parameters), parameter,
                                  offsetof(abi::Parameter, rows), getI64Type());
}

Ptr FrameAccess::gradient(int parameter) {
  return {ofParameter<abi::Gradient>(*this, ESPALIER_FRAME(gradients),
                                     parameter, offsetof(abi::Gradient, values),
                                     pointerType()),
          layout.real};
}

static Expr ofItems(FrameAccess &code, tree::ItemType list, size_t member,
                    Type type) {
  return code.ofStruct<abi::Items>(ESPALIER_FRAME(items),
                                   code.layout.columnOf(list.getDatum()),
                                   member, type);
}

Expr FrameAccess::rowCount(Type row) {
  if (isa<tree::OnceType>(row))
    return integer(1);
  if (auto item = dyn_cast<tree::ItemType>(row))
    return ofItems(*this, item, offsetof(abi::Items, count), getI64Type());
  if (auto key = dyn_cast<tree::KeyType>(row))
    return ofStruct<abi::Keys>(ESPALIER_FRAME(keys), layout.placeOf(key),
                               offsetof(abi::Keys, count), getI64Type());
  return count(isa<tree::NodeType>(row)   ? ESPALIER_FRAME(numNodes)
               : isa<tree::EdgeType>(row) ? ESPALIER_FRAME(numEdges)
                                          : ESPALIER_FRAME(numExamples));
}

Expr FrameAccess::firstEdge(Expr node, Expr slot) {
  return array(ESPALIER_FRAME(edgeBegin))
      .row(node * layout.schema.numChildSlots + slot);
}

Expr FrameAccess::firstItem(tree::ItemType list, Expr owner) {
  return Ptr{ofItems(*this, list, offsetof(abi::Items, begin), pointerType()),
             getI32Type()}
      .row(owner);
}

Expr FrameAccess::sourceOf(Type domain, Expr row) {
  if (auto list = dyn_cast<tree::ItemType>(domain))
    return Ptr{
        ofItems(*this, list, offsetof(abi::Items, source), pointerType()),
        getI32Type()}
        .row(row);
  return array(isa<tree::NodeType>(domain) ? ESPALIER_FRAME(source)
                                           : ESPALIER_FRAME(exampleSource))
      .row(row);
}

Ptr FrameAccess::buffer(int number, Type element) {
  return {ofStruct<void *>(ESPALIER_FRAME(buffers), number, 0, pointerType()),
          element};
}

Expr FrameAccess::rowBytes(Value buffer) {
  const BufferLayout &own = layout.layoutOf(buffer);
  return own.table < 0 ? integer(own.rowBytes)
                       : tableRows(own.table) * own.rowBytes;
}

Ptr FrameAccess::firstRowOf(Value value) {
  return buffer(layout.layoutOf(value).number, getI8Type());
}

Ptr FrameAccess::rowOf(Value buffer, Expr row) {
  if (!bufferBases.contains(buffer))
    bufferBases[buffer] = atEntry([&] { return firstRowOf(buffer).address; });
  return (Ptr{bufferBases[buffer], getI8Type()} + row * rowBytes(buffer))
      .as(storedType(batch::bufferTypeOf(buffer).getValue()));
}

Expr loadScalar(Ptr place, Type type) {
  Expr stored = place.load();
  if (type.isInteger(1))
    return stored != 0;
  return isa<tree::NodeType>(type)
             ? stored.convert<arith::ExtSIOp>(loweredType(type))
             : stored;
}

void storeScalar(Ptr place, Type type, Expr value) {
  if (type.isInteger(1))
    value = value.convert<arith::ExtUIOp>(place.element);
  else if (isa<tree::NodeType>(type))
    value = value.convert<arith::TruncIOp>(place.element);
  place.store(value);
}

} // namespace espalier::codegen
