// The passes of reverse-mode differentiation.

include "mlir/Pass/PassBase.td"

def Adjoint : Pass<"tree-adjoint", "::mlir::ModuleOp"> {
  let summary = "Expand tree.gradient into adjoint sweeps";
  let description = [{
    Writes, in reverse order, a `tree.descend` for each fold, a `tree.fold` for
    each descend and a map for each map. Only values that depend on something in
    `wrt` and reach the entry point get an adjoint. Each column has an accumulator
    for its adjoint and one for whether anything reached it; each parameter has
    one accumulator for all its uses. An adjoint region recomputes the forward
    values that it needs.
  }];
  let options = [
    Option<"linkOrigins", "link-origins", "bool", "false",
           "Mark costly ops and their recomputations, for --tree-save-values">
  ];
}

def SaveValues : Pass<"tree-save-values", "::mlir::ModuleOp"> {
  let summary = "Save costly forward values instead of recomputing them";
  let description = [{
    Replaces each marked recomputation that is still needed by a read of the
    column that the value fills, or else of a tape.
  }];
}

def DropReached : Pass<"tree-drop-reached", "::mlir::ModuleOp"> {
  let summary = "Drop the test for being reached where every row provably is";
}
