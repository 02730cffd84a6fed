// The op interface through which an op gives its derivative.

include "mlir/IR/Interfaces.td"

def Differentiable : OpInterface<"Differentiable"> {
  let cppNamespace = "::espalier::autodiff";
  let description = [{
    An op with one real result and no region, that can pass its result's adjoint
    back to its operands. An element-wise function has its derivative in its row of
    the table instead. Any other op has none.
  }];
  let methods = [
    InterfaceMethod<"Sends each active operand its contribution.",
                    "void", "pullBack",
                    (ins "::espalier::autodiff::RuleContext &":$context)>
  ];
}
