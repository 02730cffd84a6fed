// Runs an op by its scalar implementation.

#include "ScalarParts.h"

using namespace mlir;

namespace espalier::codegen {

namespace {
struct PartCode final : tree::ScalarCode {
  PartCode(Code &code, Value result, const View &view, Expr first,
           ReadOperand readOperand)
      : code(code), result(result), view(view), first(first),
        readOperand(readOperand) {}

  Expr read(Value tensor, ArrayRef<Expr> indices) override {
    return tensor == result ? view.at(indices).load()
                            : readOperand(tensor, indices);
  }
  void write(ArrayRef<Expr> indices, Expr element) override {
    view.at(indices).store(element);
  }
  Expr real(double number) override {
    return constant(code, view.base.element, number);
  }
  Exprs loop(int64_t count, ArrayRef<Expr> start,
             function_ref<Exprs(Expr, const Exprs &)> body) override {
    return code.fold(like(first, 0), like(first, count), like(first, 1), start,
                     body);
  }

  Code &code;
  Value result;
  const View &view;
  Expr first;
  ReadOperand readOperand;
};
} // namespace

void computeParts(Code &code, tree::ScalarImplementation op, const View &result,
                  Expr first, int64_t step, ReadOperand read) {
  PartCode part(code, op->getResult(0), result, first, read);
  ArrayRef<int64_t> parts =
      tree::shapeOf(part.result.getType()).take_front(op.getNumParallelAxes());
  code.loop(first, like(first, llvm::product_of(parts)), like(first, step),
            [&](Expr i) { op.computePart(part, unflatten(i, parts)); });
}

} // namespace espalier::codegen
