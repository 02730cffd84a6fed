// Transformations within the batch dialect.

include "mlir/Pass/PassBase.td"

def DeferWeightGradients : Pass<"batch-defer-weight-gradients", "::mlir::ModuleOp"> {
  let summary = "Sum a weight's outer products as one product, after the sweep";
  let description = [{
    Each row keeps the two factors of its outer product, and a `batch.outer_sum`
    follows the level loop.
  }];
}

def SplitProducts : Pass<"batch-split-products", "::mlir::ModuleOp"> {
  let summary = "Make each product with a shared matrix one step over all rows";
  let description = [{
    Cuts row-wise code into stages with `batch.product` steps between them. Each
    stage repeats the branches and loops that it needs; cheap values are
    recomputed, and costly ones pass through a buffer. Under a loop over the row's
    children, the product's rows are edges. A product that stays row-wise gets a
    remark that says why.
  }];
}
