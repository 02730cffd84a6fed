// Finds the parameter that a family stands for, as a step runs.

#include "Families.h"

#include "espalier/Dialect/Tree/IR/Keyed.h"

using namespace mlir;

namespace espalier::codegen {

Family::Family(const Layout &layout, int parameter) : parameter(parameter) {
  if (parameter < std::ssize(layout.schema.parameters))
    return;
  ModuleOp module = layout.module;
  DenseMap<Attribute, int32_t> numbers;
  ArrayAttr listed;
  for (int32_t number = 0; auto op : module.getOps<tree::ParameterOp>()) {
    if (number == parameter)
      listed = tree::membersOfFamily(op);
    numbers[FlatSymbolRefAttr::get(op)] = number++;
  }
  if (!listed)
    return;
  DenseMap<Attribute, int32_t> known;
  for (Attribute member : listed) {
    if (!isa<UnitAttr>(member) && known.try_emplace(member, size()).second)
      members.push_back(numbers.at(member));
    places.push_back(known.lookup(member));
  }
}

/// An element of a constant array, of which the module has one copy.
static Expr lookUp(Code &code, const std::string &name,
                   ArrayRef<int32_t> elements, Expr index) {
  auto array = code.module().lookupSymbol<LLVM::GlobalOp>(name);
  if (!array) {
    OpBuilder builder = OpBuilder::atBlockEnd(code.module().getBody());
    array = LLVM::GlobalOp::create(
        builder, code.getLoc(),
        LLVM::LLVMArrayType::get(code.getI32Type(), elements.size()),
        /*isConstant=*/true, LLVM::Linkage::Internal, name,
        builder.getI32TensorAttr(elements));
  }
  return Ptr{code.wrap(LLVM::AddressOfOp::create(code, array)),
             code.getI32Type()}
      .row(index);
}

Expr Family::placeIn(FrameAccess &step) const {
  Expr firstRow = step.argument(1);
  return lookUp(step, "places_" + std::to_string(parameter), places,
                step.array(ESPALIER_FRAME(constructor)).row(firstRow));
}

Expr Family::load(FrameAccess &code, Expr place, size_t array,
                  size_t structSize, size_t field, Type type) const {
  Expr number =
      lookUp(code, "members_" + std::to_string(parameter), members, place);
  return (code.pointer(array, code.getI8Type()) + (number * structSize + field))
      .as(type)
      .load();
}

bool usesFamily(batch::RangeOp range) {
  DenseSet<Attribute> families;
  for (auto op : range->getParentOfType<ModuleOp>().getOps<tree::ParameterOp>())
    if (tree::membersOfFamily(op))
      families.insert(FlatSymbolRefAttr::get(op));
  bool found = false;
  if (!families.empty())
    range.walk([&](Operation *op) {
      if (auto read = dyn_cast<tree::ParamOp>(op))
        found |= families.contains(read.getParameterAttr());
      if (auto product = dyn_cast<batch::ProductOp>(op))
        found |= families.contains(product.getParameterAttr());
      for (Value operand : op->getOperands())
        if (auto gradient = operand.getDefiningOp<batch::GradientOp>())
          found |= families.contains(gradient.getParameterAttr());
    });
  return found;
}

} // namespace espalier::codegen
