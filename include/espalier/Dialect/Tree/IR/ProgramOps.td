// The steps of a program: sweeps, entry points and gradients.

#ifndef ESPALIER_TREE_PROGRAMOPS_TD
#define ESPALIER_TREE_PROGRAMOPS_TD

include "espalier/Dialect/Tree/IR/TreeBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tree_ProgramOp : Tree_Op<"program", [HasParent<"::mlir::ModuleOp">,
    IsolatedFromAbove, NoTerminator, NoRegionArguments]> {
  let summary = "Everything that a model computes";
  let description = [{
    `real` is the type of every real. `constants` and `defaults` hold strings,
    as the command line would take them.

    ```mlir
    tree.program f32 attributes {defaults = {batch = "25"}} { ... }
    ```
  }];
  let arguments = (ins TypeAttrOf<Tree_Float>:$real,
                       OptionalAttr<DictionaryAttr>:$constants,
                       OptionalAttr<DictionaryAttr>:$defaults);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$real attr-dict-with-keyword $body";
  let hasRegionVerifier = 1;
}

class Tree_Step<string mnemonic, list<Trait> traits = []>
    : Tree_Op<mnemonic, traits # [HasParent<"ProgramOp">]>;

//===----------------------------------------------------------------------===//
// Sweeps
//===----------------------------------------------------------------------===//

// A sweep's block holds only `tree.case` ops. Its arguments are its own results
// while they are being filled. `labels` names the results in printed IR.
class Tree_Sweep<string mnemonic> : Tree_Step<mnemonic, [NoTerminator,
    RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<OpAsmOpInterface,
        ["getAsmResultNames", "getAsmBlockArgumentNames"]>]> {
  let arguments = (ins TypeAttrOf<Tree_Row>:$row);
  let results = (outs Variadic<Tree_Column>:$columns);
  let regions = (region SizedRegion<1>:$body);
  let skipDefaultBuilders = 1;
  let builders = [
    // Creates the block, with an argument for each column.
    OpBuilder<(ins "::mlir::Type":$row, "::mlir::TypeRange":$columns)>
  ];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Tree_FoldOp : Tree_Sweep<"fold"> {
  let summary = "Fills node columns, children first";
  let description = [{
    At each node the cases of its constructor run in order. A case may read the
    sweep's own columns at descendants, and at the node itself if an earlier
    case fills them. The adjoint of a fold is a `tree.descend`.

    ```mlir
    %value = tree.fold @Sum (%self: f32) {
      tree.case %n: @Sum ["Number"] fills %self : f32 { ... tree.yield %x : f32 }
      tree.case %n: @Sum ["Join"] fills %self : f32 {
        %left = tree.child %n "left" : <@Sum>
        %a = tree.at %self[%left] : !tree.column<@Sum, f32>
        ...
      }
    }
    ```
  }];
}

def Tree_DescendOp : Tree_Sweep<"descend"> {
  let summary = "Fills node columns, parents first";
  let description = [{
    As `tree.fold`, with ancestors for descendants. Its adjoint is a fold.
  }];
}

def Tree_RecurOp : Tree_Sweep<"recur"> {
  let summary = "Fills node columns, each node after those that it reads";
  let description = [{
    A case may read the sweep's own columns at any node that children, parents,
    siblings and neighbours lead to, as long as no value waits for itself. Cases
    that fill one column fill the same others.

    `--tree-plan-rosters` finds the order. The adjoint has the attribute
    `reversed`, and takes the same order backwards.

    ```mlir
    %total = tree.recur @List (%self: f32) {
      tree.case %n: @List fills %self : f32 {
        %before = tree.neighbour previous %n : <@List>
        ...
      }
    }
    ```
  }];
}

def Tree_MapOp : Tree_Sweep<"map"> {
  let summary = "Fills columns of any rows but edges, in any order";
  let description = [{
    No case reads the sweep's own columns. Its adjoint is a map.

    ```mlir
    %loss = tree.map example (%self: f32) {
      tree.case %e: example fills %self : f32 { ... }
    }
    ```
  }];
}

def Tree_CaseOp : Tree_Op<"case", [RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>,
    ParentOneOf<["FoldOp", "DescendOp", "RecurOp", "MapOp"]>]> {
  let summary = "A sweep's code for one row";
  let description = [{
    Yields a value for each column that it fills. It runs at nodes of the listed
    constructors or, with no list, at every row. With the attribute `roster` it runs
    only at those of them that are needed, and its columns have no value elsewhere.
  }];
  let arguments = (ins OptionalAttr<StrArrayAttr>:$constructors,
      Arg<Variadic<Tree_Column>, "", [MemWrite]>:$fills);
  let regions = (region SizedRegion<1>:$body);
  let skipDefaultBuilders = 1;
  let builders = [
    // Creates the block, with the row as its argument and no terminator.
    OpBuilder<(ins "::mlir::Type":$row, "::mlir::ArrayAttr":$constructors,
                   "::mlir::ValueRange":$fills)>
  ];
  let extraClassDeclaration = [{
    ::mlir::BlockArgument getRow() { return getBody().getArgument(0); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Tree_DeriveOp : Tree_Step<"derive"> {
  let summary = "Gives a derived parameter its value";
  let description = [{
    Later sweeps read it with `tree.param`, so its products are batched like any
    weight's. Its gradient is the column's adjoint.

    ```mlir
    tree.derive @"f(W)" = %derived : <once, tensor<32x32xf32>>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$parameter, Tree_Column:$column);
  let assemblyFormat = "$parameter `=` $column attr-dict `:` type($column)";
  let hasVerifier = 1;
}

def Tree_YieldOp : Tree_Op<"yield",
    [Pure, Terminator, ParentOneOf<["CaseOp", "ReduceOp"]>]> {
  let summary = "The values of a case, or of one member of a reduction";
  let arguments = (ins Variadic<Tree_Value>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

def Tree_EntryOp : Tree_Step<"entry", [AttrSizedOperandSegments]> {
  let summary = "Names columns as the loss, an output or a metric";
  let description = [{
    The values are example columns. With `over` they are node columns, read at
    the set of each example's `anchor` node (its list field `field`, if given)
    wherever `selected` holds.

    `format` says how an output prints: an array for a tuple, and for each value
    in turn a vocabulary's symbol or else `unit`. Without it, one value prints as
    itself and several as a tuple.

    `undefined` holds columns of `i1` that say where a NaN decided an operand:
    for each, `undefined_of` has that operand's number.

    With the attribute `per` it is computed at each position of the axis. In a
    program with `positions`, `sums` lists the values that are summed over them.

    ```mlir
    tree.entry loss "loss" (%loss : !tree.column<example, f32>)
    tree.entry output "tag" (%tag : !tree.column<@T, i64>)
        over nodes of %t : !tree.column<example, !tree.node<@T>> {format = @Tag}
    ```
  }];
  let arguments = (ins Tree_EntryKind:$kind, StrAttr:$label,
                       Variadic<Tree_Column>:$values,
                       OptionalAttr<Tree_NodeSet>:$over,
                       OptionalAttr<StrAttr>:$field,
                       Optional<Tree_Column>:$anchor,
                       Optional<Tree_Column>:$selected,
                       OptionalAttr<AnyAttr>:$format,
                       Variadic<Tree_Column>:$undefined,
                       OptionalAttr<DenseI64ArrayAttr>:$undefined_of);
  let assemblyFormat = [{
    $kind $label ` ` `(` $values `:` qualified(type($values)) `)`
    (`over` $over^ `of` $anchor `:` qualified(type($anchor)))?
    (`if` $selected^ `:` qualified(type($selected)))?
    (`undefined` $undefined_of^ `where` $undefined `:`
     qualified(type($undefined)))? attr-dict
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Gradients
//===----------------------------------------------------------------------===//

def Tree_GradientOp : Tree_Step<"gradient"> {
  let summary = "Asks for the gradient of an entry point";
  let description = [{
    `wrt` lists parameters and real data. `--tree-adjoint` expands the op into a
    `tree.seed` and the adjoint sweeps. With `by_node` each parameter's gradient
    is a node column of contributions.

    ```mlir
    tree.gradient of loss "loss" wrt [@w, @Sum.x]
    ```
  }];
  let arguments = (ins Tree_EntryKind:$kind, StrAttr:$entry,
                       FlatSymbolRefArrayAttr:$wrt, UnitAttr:$by_node);
  let assemblyFormat = [{
    `of` $kind $entry `wrt` $wrt (`by_node` $by_node^)? attr-dict
  }];
  let extraClassDeclaration = [{
    /// The entry point that it names, or null.
    EntryOp findEntry();
  }];
  let hasVerifier = 1;
}

def Tree_SeedOp : Tree_Step<"seed", [Tree_NamedResult]> {
  let summary = "Ends the forward pass, and takes the caller's adjoints";
  let description = [{
    It has a column for each real value of the entry point. For an entry with
    `over`, a last column of `i1` says which nodes have a seed.

    ```mlir
    %seed = tree.seed : !tree.column<example, f32>
    ```
  }];
  let results = (outs Variadic<Tree_Column>:$seeds);
  let assemblyFormat = "attr-dict (`:` qualified(type($seeds))^)?";
}

def Tree_AccumulatorOp : Tree_Step<"accumulator", [Tree_NamedResult]> {
  let summary = "A sum for each row, starting from zero";
  let description = [{
    With `of`, it is the gradient of that parameter or datum, and a result of the
    program. An accumulator of `i1` is a logical or. The Allocate effect keeps
    CSE from merging two accumulators.

    ```mlir
    %dw = tree.accumulator of @w : <shared, f32>
    ```
  }];
  let arguments = (ins OptionalAttr<FlatSymbolRefAttr>:$of);
  let results = (outs Res<Tree_Accumulator, "", [MemAlloc]>:$result);
  let assemblyFormat = "(`of` $of^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tree_TapeOp : Tree_Step<"tape", [Tree_NamedResult]> {
  let summary = "Room for a value that the forward pass saves";
  let description = [{
    ```mlir
    %gate = tree.tape : <@Phrase, tensor<150xf32>>
    ```
  }];
  let results = (outs Res<Tree_Tape, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

#endif
