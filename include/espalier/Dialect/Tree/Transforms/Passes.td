// Transformations within the tree dialect.

include "mlir/Pass/PassBase.td"

def ApplyRequest : Pass<"tree-apply-request", "::mlir::ModuleOp"> {
  let summary = "Keep some entry points, and ask for a gradient";
  let description = [{
    Entry points, parameters and data are each numbered from 0, in the module's order.
  }];
  let options = [
    ListOption<"entries", "entries", "int", "The entry points to keep, in this order">,
    Option<"differentiate", "differentiate", "int", "-1",
           "The one of them that gets a `tree.gradient`">,
    ListOption<"parameters", "parameters", "int", "The parameters in the gradient">,
    ListOption<"inputs", "inputs", "int", "The data in the gradient">,
    Option<"byNode", "by-node", "bool", "false",
           "Credit the parameters' gradients to nodes">
  ];
}

def LabelProbes : Pass<"tree-label-probes", "::mlir::ModuleOp"> {
  let summary = "Give each node column a label by which its buffer is found later";
  let description = [{
    The module's `tree.probes` lists each label, with the column's kind and its name
    in the model, for `--batch-export-probes`. A column's kind is `loss_term` if the
    loss is a weighted sum of it, and otherwise `value` or `recursive`.
  }];
}

def MarkUndefined : Pass<"tree-mark-undefined", "::mlir::ModuleOp"> {
  let summary = "Say where a NaN decided an output or a metric";
  let description = [{
    A comparison or an `argmax` that meets a NaN raises a flag, which goes wherever
    its result does, and ends as an entry point's `undefined` column. No value
    changes, and a program with only a loss is left alone. Folding would lose a
    constant NaN, so this runs first.
  }];
}

def Prune : Pass<"tree-prune", "::mlir::ModuleOp"> {
  let summary = "Remove the columns, tapes and accumulators that nothing needs";
  let description = [{
    What is needed is whatever an entry point or a gradient depends on. Run
    `--canonicalize` afterwards, for the code that computed the rest.
  }];
}

def Specialize : Pass<"tree-specialize", "::mlir::ModuleOp"> {
  let summary = "Split cases so that none tests its own node's constructor";
  let description = [{
    Constructors that a case treats alike stay together. Loops over children that
    a constructor cannot have are removed.
  }];
}

def InlineMaps : Pass<"tree-inline-maps", "::mlir::ModuleOp"> {
  let summary = "Compute a node function where it is read, if that is less work";
  let description = [{
    A map is inlined if only one other map reads it, at its own node, or if only
    examples read it, at a few nodes.
  }];
}

def InlineWeights : Pass<"tree-inline-weights", "::mlir::ModuleOp"> {
  let summary = "Compute a node function that is a matrix of weights where it is read";
  let description = [{
    The matrix depends on the weights and at most one discrete field of its node.
    `--tree-derive-weights` or `--tree-share-rows` then computes it once, and no
    node keeps a copy.
  }];
}

def FactorLogSums : Pass<"tree-factor-log-sums", "::mlir::ModuleOp"> {
  let summary = "Turn a logsumexp over a matrix and a vector into a product";
  let description = [{
    `logsumexp(M + x)` becomes `log(exp(M - m) @ exp(x - t)) + m + t`, where `m` and
    `t` are the greatest elements. A node where a sum is tiny or a NaN takes the
    logsumexp as it was written.
  }];
}

def MergeCases : Pass<"tree-merge-cases", "::mlir::ModuleOp"> {
  let summary = "Join the cases of constructors that differ only in their weights";
  let description = [{
    Each weight that differs becomes a family: a derived parameter whose
    `tree.members` name the one that it stands for at each constructor. Only the CPU
    target takes the result, and no later pass may move a family's use to another row.
  }];
}

def HoistReductions : Pass<"tree-hoist-reductions", "::mlir::ModuleOp"> {
  let summary = "Run each reduction once for each node that it depends on";
  let description = [{
    Moves invariant code out of reductions, and turns a reduction over siblings,
    or over another node's children, into a column of that parent. The language
    promises linear cost, so this runs at `-O0` too.
  }];
  let options = [
    Option<"keepCredits", "keep-credits", "bool", "false",
           "Move no use of a parameter to another node">
  ];
}

def FindAxis : Pass<"tree-find-axis", "::mlir::ModuleOp"> {
  let summary = "Make a long axis of the data's tensors the program's axis";
  let description = [{
    It is one along which no op moves elements, such as the sites of an alignment.
    The program is then written for one position, as one with `per` fields is, and
    gets the attribute `positions`. Fields and constants are read at `tree.position`.
    A sum along the axis may be used only linearly, and the runtime sums the results.
    An axis that must stay in the tensors gets a remark.
  }];
  let options = [
    Option<"least", "least", "int64_t", "0",
           "The shortest such axis, however little a node keeps; 0 lets the costs decide">
  ];
}

def SplitAxis : Pass<"tree-split-axis", "::mlir::ModuleOp"> {
  let summary = "Give what is the same at all positions of the axis sweeps of its own";
  let description = [{
    A sweep with both kinds of column becomes two, and costly work that lacks
    the axis, such as a branch's transition matrix, moves to a map. Where lanes
    cannot go along the axis, that map is over keys, each of which is one node at
    all positions.
  }];
  let options = [
    Option<"lanes", "lanes", "bool", "true", "Whether the target has lanes along the axis">
  ];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def LookUpLetters : Pass<"tree-look-up-letters", "::mlir::ModuleOp"> {
  let summary = "Look up a product with a `per` datum that the data spells in letters";
  let description = [{
    The product with each letter of the alphabet is a table that lacks the axis.
    Rows whose data is not letters still multiply. So that such products meet
    their datum, the cases of one constructor are first joined, and a column
    that only passes a leaf's datum on is read from the datum.
  }];
  let dependentDialects = ["::mlir::scf::SCFDialect"];
}

def HoistProducts : Pass<"tree-hoist-products", "::mlir::ModuleOp"> {
  let summary = "Move products that do not recurse out of the sweeps that do";
  let description = [{
    They go to a map, and so run once over all rows instead of once a level.
  }];
}

def DeriveWeights : Pass<"tree-derive-weights", "::mlir::ModuleOp"> {
  let summary = "Compute what depends on the weights alone once for the batch";
  let description = [{
    `softmax(A)`, `P @ Q` or `sum(W * W)` becomes a derived parameter, which a map
    over `once` computes. Its adjoint then sums over all uses first. No use keeps
    its credit.
  }];
}

def ExposeWeights : Pass<"tree-expose-weights", "::mlir::ModuleOp"> {
  let summary = "Multiply by the weights themselves, not by expressions of them";
  let description = [{
    `(r * A + B) @ x` becomes `r * (A @ x) + B @ x`, so that the products can
    be batched.
  }];
}

def SkipEmptySums : Pass<"tree-skip-empty-sums", "::mlir::ModuleOp"> {
  let summary = "Skip a product with the sum over no children";
  let description = [{
    About half the nodes of a dependency tree are leaves, whose sum is zero.
  }];
  let options = [
    Option<"tables", "tables", "bool", "true",
           "Skip those with a table's matrix too, and read one element of it">
  ];
}

def UnrollPairs : Pass<"tree-unroll-pairs", "::mlir::ModuleOp"> {
  let summary = "Write out the loops over large tensors for a node with two children";
  let description = [{
    The case becomes a branch on the number of children. With two, no running
    total passes through memory, and a `prod` is a multiplication. A case that
    has a product with a weight is left alone.
  }];
}

def HoistMembers : Pass<"tree-hoist-members", "::mlir::ModuleOp"> {
  let summary = "Compute what depends on a sibling alone once for each sibling";
  let description = [{
    A loop over siblings that depends on its own node runs for every pair. Its
    costly code that needs only the member, such as a key of attention, moves to a
    column.
  }];
}

def FormAttention : Pass<"tree-form-attention", "::mlir::ModuleOp"> {
  let summary = "Give the two loops of attention over a large set to `tree.attend`";
  let description = [{
    The set is a node's siblings or a tree's nodes, and the key, the value and the
    test depend on the member alone. Small sets keep their loops, behind a branch.
  }];
}

def ShareRows : Pass<"tree-share-rows", "::mlir::ModuleOp"> {
  let summary = "Compute what depends on a key alone once for each distinct key";
  let description = [{
    Costly code that depends only on parameters and one discrete field of a node,
    such as `W @ E[n.word]` or `softmax(A[n.kind])`, moves to a map over that field's
    keys. Its adjoint then sums over equal keys first.
  }];
}

def ShareLeaves : Pass<"tree-share-leaves", "::mlir::ModuleOp"> {
  let summary = "Multiply a weight by a leaf's value once for all leaves with one key";
  let description = [{
    A product such as `U @ concat(h(n.left), h(n.right))` becomes a sum of one for
    each child. Where the value of a leaf follows from one discrete field, a map
    computes such a term for the keys that two or more of those children have.
  }];
}

def PlanRosters : Pass<"tree-plan-rosters", "::mlir::ModuleOp"> {
  let summary = "Say how the cases of recurrences wait for each other, and who reads them";
  let description = [{
    The program's `stops` describe each read as moves about the tree. By following
    them, the scheduler lists the nodes at which a case with a `roster` is needed,
    and levels them by longest path. The maps next to a recurrence get rosters too.
    No later pass may add a read of such a case's columns at another node.
  }];
  let options = [
    Option<"everywhere", "everywhere", "bool", "false",
           "Run every case at all its nodes, needed or not">
  ];
}

def HoldStopped : Pass<"tree-hold-stopped", "::mlir::ModuleOp"> {
  let summary = "Compute stop_gradient's argument from the held parameters and data";
  let description = [{
    Central differences of the result then agree with its gradient.
  }];
}

def ExpandLosses : Pass<"tree-expand-losses", "::mlir::ModuleOp"> {
  let summary = "Write out the ops that exist only for their derivative rules";
  let options = [
    Option<"early", "early", "bool", "false",
           "Only cross entropy, so that its adjoint can read its exponentials and not repeat them">
  ];
}
