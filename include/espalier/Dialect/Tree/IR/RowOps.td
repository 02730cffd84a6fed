// Ops for one row: moving about the tree, reading, reducing and accumulating.

#ifndef ESPALIER_TREE_ROWOPS_TD
#define ESPALIER_TREE_ROWOPS_TD

include "espalier/Dialect/Tree/IR/Interfaces.td"
include "espalier/Dialect/Tree/IR/TreeBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// Structure
//
// These never trap. Where there is no such node they give the node itself.
//===----------------------------------------------------------------------===//

class Tree_NodeToNode<string mnemonic, list<Trait> traits = []>
    : Tree_Op<mnemonic, traits # [Pure, SameOperandsAndResultType]> {
  let arguments = (ins Tree_Node:$node);
  let results = (outs Tree_Node:$result);
  let assemblyFormat = "$node attr-dict `:` type($node)";
}

def Tree_ChildOp : Tree_NodeToNode<"child", [Tree_NamedResult]> {
  let summary = "A child, by its field and its position in that field";
  let description = [{
    A negative position counts from the end.

    ```mlir
    %left = tree.child %n "left" : <@Sum>
    %second = tree.child %n "items" at 1 : <@List>
    ```
  }];
  let arguments = (ins Tree_Node:$node, StrAttr:$field,
                       DefaultValuedAttr<I64Attr, "0">:$position);
  let assemblyFormat = "$node $field (`at` $position^)? attr-dict `:` type($node)";
  let hasVerifier = 1;
}

def Tree_ParentOp : Tree_NodeToNode<"parent"> {
  let summary = "A node's parent; at a root, the root itself";
}

def Tree_RootOp : Tree_NodeToNode<"root"> {
  let summary = "The root of a node's tree";
}

def Tree_NeighbourOp : Tree_NodeToNode<"neighbour"> {
  let summary = "The node before or after another, or an end of its tree's order";
  let description = [{
    Without an order it is a sibling.

    ```mlir
    %before = tree.neighbour previous %n : <@Phrase>
    %end = tree.neighbour last %n along @words : <@Phrase>
    ```
  }];
  let arguments = (ins Tree_Side:$side, Tree_Node:$node,
                       OptionalAttr<FlatSymbolRefAttr>:$order);
  let assemblyFormat = "$side $node (`along` $order^)? attr-dict `:` type($node)";
  let hasVerifier = 1;
}

def Tree_OrdinalOp : Tree_Op<"ordinal", [Pure]> {
  let summary = "A number for a reduction's member, which grows along the set";
  let arguments = (ins Tree_Edge:$edge);
  let results = (outs I64:$result);
  let assemblyFormat = "$edge attr-dict";
}

def Tree_PickOp : Tree_Op<"pick", [Pure, AllTypesMatch<["node", "result"]>]> {
  let summary = "The member of a set that has an ordinal";
  let description = [{
    ```mlir
    %best = tree.pick children %n "items" at %ordinal : <@List>
    ```
  }];
  let arguments = (ins Tree_NodeSet:$set, Tree_Node:$node,
                       OptionalAttr<StrAttr>:$field, I64:$ordinal);
  let results = (outs Tree_Node:$result);
  let assemblyFormat = [{
    $set $node ($field^)? `at` $ordinal attr-dict `:` type($node)
  }];
  let hasVerifier = 1;
}

def Tree_ExampleOfOp : Tree_Op<"example_of", [Pure]> {
  let summary = "The example that a node belongs to";
  let arguments = (ins Tree_Node:$node);
  let results = (outs Tree_Example:$result);
  let assemblyFormat = "$node attr-dict `:` type($node)";
}

def Tree_ArgumentOp : Tree_Op<"argument", [Pure]> {
  let summary = "The root of one of an example's trees";
  let description = [{
    ```mlir
    %t = tree.argument %e "t" : <@Sum>
    ```
  }];
  let arguments = (ins Tree_Example:$example, StrAttr:$field);
  let results = (outs Tree_Node:$result);
  let assemblyFormat = "$example $field attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tree_IsOp : Tree_Op<"is", [Pure]> {
  let summary = "Whether a node has one of these constructors";
  let description = [{
    ```mlir
    %inner = tree.is %n ["Join"] : <@Sum>
    ```
  }];
  let arguments = (ins Tree_Node:$node, StrArrayAttr:$constructors);
  let results = (outs I1:$result);
  let assemblyFormat = "$node $constructors attr-dict `:` type($node)";
  let hasVerifier = 1;
}

def Tree_SameOp : Tree_Op<"same", [Pure, SameTypeOperands]> {
  let summary = "Whether two nodes are one";
  let arguments = (ins Tree_Node:$lhs, Tree_Node:$rhs);
  let results = (outs I1:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs)";
  let hasFolder = 1;
}

def Tree_CountOp : Tree_Op<"count", [Pure]> {
  let summary = "The size of a set, or of one child field";
  let description = [{
    ```mlir
    %all = tree.count siblings %n : <@T>
    %present = tree.count children %n "otherwise" : <@T>
    ```
  }];
  let arguments = (ins Tree_NodeSet:$set, Tree_Owner:$node,
                       OptionalAttr<StrAttr>:$field);
  let results = (outs I64:$result);
  let assemblyFormat = [{
    $set $node ($field^)? attr-dict `:` custom<Owner>(type($node))
  }];
  let hasVerifier = 1;
}

def Tree_ItemOp : Tree_Op<"item", [Pure]> {
  let summary = "An item of a list of data, by its position from either end";
  let description = [{
    Where there is none it gives a row whose datum is absent.

    ```mlir
    %last = tree.item %n at -1 : !tree.node<@T> -> <@T.pieces>
    ```
  }];
  let arguments = (ins Tree_Owner:$owner, I64Attr:$position);
  let results = (outs Tree_Item:$result);
  let assemblyFormat = [{
    $owner `at` $position attr-dict `:` type($owner) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tree_MeasureOp : Tree_Op<"measure", [Pure]> {
  let summary = "A node's index, depth or height";
  let arguments = (ins Tree_Measure:$measure, Tree_Node:$node);
  let results = (outs I64:$result);
  let assemblyFormat = "$measure $node attr-dict `:` type($node)";
}

def Tree_OnlyRowOp : Tree_Op<"only_row", [Pure]> {
  let summary = "The row of the domain `once`";
  let results = (outs Tree_Once:$result);
  let assemblyFormat = "attr-dict";
}

def Tree_PositionOp : Tree_Op<"position", [Pure]> {
  let summary = "The place along the axis, in a program with `positions`";
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def Tree_KeyOfOp : Tree_Op<"key_of", [Pure]> {
  let summary = "The key row of a node's value of a discrete field";
  let arguments = (ins Tree_Node:$node);
  let results = (outs Tree_Key:$result);
  let assemblyFormat = "$node attr-dict `:` type($node) `->` type($result)";
}

def Tree_HasKeyOp : Tree_Op<"has_key", [Pure]> {
  let summary = "Whether a node has a key among some repeats";
  let description = [{
    If not, `tree.key_of` gives it the first.
  }];
  let arguments = (ins Tree_Node:$node, TypeAttrOf<Tree_Key>:$key);
  let results = (outs I1:$result);
  let assemblyFormat = "$node `in` $key attr-dict `:` type($node)";
}

def Tree_KeyValueOp : Tree_Op<"key_value", [Pure]> {
  let summary = "The field value that a key row stands for";
  let arguments = (ins Tree_Key:$key);
  let results = (outs I64:$result);
  let assemblyFormat = "$key attr-dict `:` type($key)";
}

def Tree_KeyNodeOp : Tree_Op<"key_node", [Pure]> {
  let summary = "One of the nodes that have a key";
  let description = [{
    The key is a repeat, or that of a `per` datum. Where each position of the axis is
    an example of its own, those are not the datum's values but the nodes of the data.
  }];
  let arguments = (ins Tree_Key:$key);
  let results = (outs Tree_Node:$result);
  let assemblyFormat = "$key attr-dict `:` type($key) `->` type($result)";
}

//===----------------------------------------------------------------------===//
// Reads
//===----------------------------------------------------------------------===//

def Tree_FieldOp : Tree_Op<"field", [Pure, Tree_Read]> {
  let summary = "A node's, an example's or an item's datum; zero where it is absent";
  let description = [{
    `held` reads the copy that a gradient check does not perturb.

    ```mlir
    %x = tree.field @Sum.x[%n] : !tree.node<@Sum> -> f32
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$datum, Tree_Owner:$row,
                       UnitAttr:$held);
  let results = (outs Tree_Value:$result);
  let assemblyFormat = [{
    (`held` $held^)? $datum `[` $row `]` attr-dict `:` type($row) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tree_HasOp : Tree_Op<"has", [Pure]> {
  let summary = "Whether an optional datum is present";
  let arguments = (ins FlatSymbolRefAttr:$datum, Tree_Owner:$row);
  let results = (outs I1:$result);
  let assemblyFormat = "$datum `[` $row `]` attr-dict `:` type($row)";
  let hasVerifier = 1;
}

def Tree_LetterOp : Tree_Op<"letter", [Pure]> {
  let summary = "Whether a `per` datum is all letters, and if so this position's number";
  let description = [{
    ```mlir
    %spelled, %letter = tree.letter @Tip.sequence[%n] : !tree.node<@Clade>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$datum, Tree_Owner:$row);
  let results = (outs I1:$spelled, I64:$number);
  let assemblyFormat = "$datum `[` $row `]` attr-dict `:` type($row)";
}

def Tree_ParamOp : Tree_Op<"param", [Pure, AttrSizedOperandSegments,
    Tree_Read, Tree_NamedResult]> {
  let summary = "A shared parameter, or the part at some leading indices";
  let description = [{
    A table needs its row. The use is credited to `credit` or, without one, to
    the case's own node or its example's first root. `held` is as for a field.

    ```mlir
    %w = tree.param @w : f32
    %x = tree.param @embedding[%word] : tensor<300xf32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$parameter, Variadic<I64>:$indices,
                       Optional<Tree_Node>:$credit, UnitAttr:$held);
  let results = (outs Tree_Real:$result);
  let assemblyFormat = [{
    (`held` $held^)? $parameter (`[` $indices^ `]`)?
    (`credit` `(` $credit^ `:` type($credit) `)`)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Tree_UnreadOp : Tree_Op<"unread", [Pure]> {
  let summary = "What a case yields where nothing reads its column";
  let results = (outs Tree_Value:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

class Tree_RowOf<string store, string row> : OptionalTypesMatchWith<
    "the row is of the store's domain", store, row,
    "::espalier::tree::rowTypeOf($_self)">;
class Tree_ValueOf<string store, string value> : TypesMatchWith<
    "the value has the store's type", store, value,
    "::espalier::tree::valueTypeOf($_self)">;

def Tree_AtOp : Tree_Op<"at", [AlwaysSpeculatable, Tree_Read,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    Tree_RowOf<"store", "row">, Tree_ValueOf<"store", "result">]> {
  let summary = "Reads a column, a tape or a finished accumulator at a row";
  let description = [{
    Reading a column is pure. An accumulator is read only at the case's own row,
    where the order of the sweep has finished its sum.

    ```mlir
    %a = tree.at %value[%left] : !tree.column<@Sum, f32>
    ```
  }];
  let arguments = (ins
      AnyTypeOf<[Tree_Column, Tree_Accumulator, Tree_Tape]>:$store,
      Tree_Row:$row);
  let results = (outs Tree_Value:$result);
  let assemblyFormat = "$store `[` $row `]` attr-dict `:` type($store)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Reductions over sets of nodes
//===----------------------------------------------------------------------===//

def Tree_ReduceOp : Tree_Op<"reduce",
    [RecursiveMemoryEffects, RecursivelySpeculatable, Tree_Costly,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Combines a region's values over a set of nodes";
  let description = [{
    The set is the nodes of a node's tree, its siblings, its children, or the
    children in one field. The region takes the member and the edge that leads
    to it; the edge means something only for children. Values combine element by
    element, from 0, 1, -inf, inf and -inf for sum, prod, max, min and logsumexp.
    An `i64` takes all but logsumexp, and the sum of `i1` is a logical or. A member is left
    out by yielding the starting value.

    With `items`, the set is a node's or an example's list of data, the field is
    that datum's name, and the member is an item.

    ```mlir
    %total = tree.reduce children %n "items" : <@T> [sum] -> f32 {
    ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
      %x = tree.at %value[%k] : !tree.column<@T, f32>
      tree.yield %x : f32
    }
    ```
  }];
  let arguments = (ins Tree_NodeSet:$set, Tree_Owner:$node,
                       OptionalAttr<StrAttr>:$field, Tree_Combiners:$combiners);
  let results = (outs Variadic<Tree_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let skipDefaultBuilders = 1;
  let builders = [
    // Creates the block, with its two arguments and no terminator.
    OpBuilder<(ins "NodeSet":$set, "::mlir::Value":$node,
                   "::mlir::StringAttr":$field,
                   "::llvm::ArrayRef<Combiner>":$combiners,
                   "::mlir::TypeRange":$types)>
  ];
  let assemblyFormat = [{
    $set $node ($field^)? `:` custom<Owner>(type($node))
    custom<Combiners>($combiners)
    (`->` type($results)^)? attr-dict-with-keyword $body
  }];
  let extraClassDeclaration = [{
    ::mlir::BlockArgument getMember() { return getBody().getArgument(0); }
    ::mlir::BlockArgument getEdge() { return getBody().getArgument(1); }
    Combiner getCombiner(unsigned result);
    ::llvm::SmallVector<Combiner> getAllCombiners();
  }];
  let hasRegionVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

//===----------------------------------------------------------------------===//
// Writes, which only adjoint programs have
//===----------------------------------------------------------------------===//

def Tree_AccumulateOp : Tree_Op<"accumulate",
    [AttrSizedOperandSegments, Tree_RowOf<"accumulator", "row">]> {
  let summary = "Adds a value to an accumulator";
  let description = [{
    A shared accumulator has no row. `indices` pick a part by leading indices.
    Nothing else writes an accumulator, so sums may be reordered and deferred.

    ```mlir
    tree.accumulate %g into %dvalue[%left] : f32, <@Sum, f32>
    tree.accumulate %dx into %dtable part [%word]
        : tensor<300xf32>, <shared, tensor<?x300xf32>>
    ```
  }];
  let arguments = (ins Tree_Value:$value,
      Arg<Tree_Accumulator, "", [MemWrite]>:$accumulator,
      Optional<Tree_Row>:$row, Variadic<I64>:$indices);
  let assemblyFormat = [{
    $value `into` $accumulator (`[` $row^ `]`)? (`part` `[` $indices^ `]`)?
    attr-dict `:` type($value) `,` type($accumulator)
  }];
  let hasVerifier = 1;
}

def Tree_SaveOp : Tree_Op<"save",
    [Tree_RowOf<"tape", "row">, Tree_ValueOf<"tape", "value">]> {
  let summary = "Keeps a value on a tape";
  let description = [{
    ```mlir
    tree.save %i into %gate[%n] : <@Phrase, tensor<150xf32>>
    ```
  }];
  let arguments = (ins Tree_Value:$value, Arg<Tree_Tape, "", [MemWrite]>:$tape,
                       Tree_Row:$row);
  let assemblyFormat = [{
    $value `into` $tape `[` $row `]` attr-dict `:` type($tape)
  }];
}

#endif
