// Transformations within the batch dialect.

include "mlir/Pass/PassBase.td"

def ChooseLanes : Pass<"batch-choose-lanes", "::mlir::ModuleOp"> {
  let summary = "Mark the steps that run faster with a row in each lane of a vector";
  let description = [{
    A step of narrow tensors gets the attribute `lanes` if it has a sum or a product,
    or if it does more arithmetic than moving of data. Its products then stay inline.
    A sum that an adjoint may recompute has lanes in all steps or in none. The program
    gets the attribute too, which lets a processor run examples that are alike side by side.
  }];
}

def ShareAdjoints : Pass<"batch-share-adjoints", "::mlir::ModuleOp"> {
  let summary = "Keep one adjoint for each example where all its nodes would get the same";
  let description = [{
    That is so for the terms of a sum over `nodes(t)`, in a model with one tree.
  }];
}

def TilePositions : Pass<"batch-tile-positions", "::mlir::ModuleOp"> {
  let summary = "Put the steps that have the axis in a loop over tiles of it";
  let description = [{
    Those steps get a lane for each position, and their phases the attribute
    `stage`. The other steps run once, before or after the tiles. Each buffer's
    attribute `along` says how it relates to the axis. If some step cannot have
    lanes, a remark says why, and each position runs as an example of its own.
  }];
}

def DeferWeightGradients : Pass<"batch-defer-weight-gradients", "::mlir::ModuleOp"> {
  let summary = "Sum a weight's outer products as one product, after the sweep";
  let description = [{
    Each row keeps the two factors of its outer product, and a `batch.outer_sum`
    follows the level loop.
  }];
  let options = [
    Option<"tables", "tables", "bool", "true",
           "Also where the matrix is a table's or a key's, which only the CPU target takes">
  ];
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
  let options = [
    Option<"tables", "tables", "bool", "true",
           "Also where the matrix is a table's or a key's, which only the CPU target takes">
  ];
}

def SegmentSums : Pass<"batch-segment-sums", "::mlir::ModuleOp"> {
  let summary = "Give each row its own slot for what it adds elsewhere";
  let description = [{
    Prepares rows to run side by side with no atomics. What a node adds to a child,
    its parent, its example or a key goes to a slot of its own, and whatever reads
    the total takes a `batch.segment_sum`. What it adds to a gradient goes to a slot
    too, and a `batch.row_sum` follows. Other additions stay, with a remark.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def ExportProbes : Pass<"batch-export-probes", "::mlir::ModuleOp"> {
  let summary = "Export the buffers of labelled columns, and those of their adjoints";
  let description = [{
    `espalier inspect` shows them. The labels come from `--tree-label-probes`.
  }];
}

def TraceFaults : Pass<"batch-trace-faults", "::mlir::ModuleOp"> {
  let summary = "Trace each number that is not finite to the op and the node that gave it";
  let description = [{
    Every real gets an `i64` beside it, as `Model/Fault.h` describes. Those of the
    loss and of the gradient are exported as probes, and the program's `sites` lists
    the places that they may name. It takes only row-wise steps, as at `-O0`.
  }];
}
