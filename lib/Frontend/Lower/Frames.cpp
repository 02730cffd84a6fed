// Starts cases, and moves values between them.

#include "Translator.h"

namespace espalier::frontend {

Frame Translator::frameFor(const Tree *tree, StringRef purpose) {
  mlir::Type row = tree ? builder.irType(Type::nodeOf(*tree))
                        : builder.ops.getType<tree::ExampleType>();
  return {CaseBody(builder, row), nullptr, nullptr, purpose, builder.here};
}

Value Translator::rowOf(const Frame &inner, const Tree &tree,
                        StringRef origin) {
  Value row = Value::ofIR(Type::nodeOf(tree), inner.body.row);
  row.node.origin = origin;
  if (inner.cycle)
    row.node.relations = NodeFacts::Same;
  return row;
}

bool Translator::isPerExample(const Value &value) {
  return llvm::all_of(value.leaves(), [&](const Value *leaf) {
    return leaf->isConstant() || sweeps->isPerExample(leaf->ir);
  });
}

Value Translator::pack(const Value &value, const Frame &source) {
  return value.map([&](Value leaf) {
    if (!leaf.isConstant())
      leaf.ir = sweeps->pack(leaf.ir, source.body);
    return leaf;
  });
}

Value Translator::unpack(const Value &recipe) {
  return recipe.map([&](Value leaf) {
    if (!leaf.isConstant())
      leaf.ir = sweeps->unpack(leaf.ir, frame->body.example);
    return leaf;
  });
}

Value Translator::capture(const Local &local, const ExprSyntax &name) {
  if (local.frame == frame)
    return local.value;
  if (!isPerExample(local.value))
    throw Error(name.at, "'", name.text, "' depends on a node outside this ",
                frame->purpose,
                ", which would then run once for each node; it may use only "
                "its own variable and per-example values (constants, "
                "parameters, the entry's arguments, root(n), and what is "
                "computed from those alone)")
        .withNote(frame->at, "the ", frame->purpose, " is here");
  return unpack(pack(local.value, *local.frame));
}

Value Translator::emitMap(Frame &inner, StringRef label, Emit emit) {
  Value value;
  llvm::SmallVector<mlir::Value> yielded = inFrame(inner, [&] {
    value = emit();
    return builder.flatten(value);
  });
  return Builder::unflatten(value, sweeps->addMap(inner.body, yielded, label));
}

Value Translator::readColumns(const Value &columns, mlir::Value row) {
  return columns.map([&](Value leaf) {
    leaf.ir = builder.create<tree::AtOp>(leaf.ir, row);
    return leaf;
  });
}

} // namespace espalier::frontend
