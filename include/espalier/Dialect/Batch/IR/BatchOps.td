// The batch dialect: steps over ranges of rows.

include "espalier/Dialect/Batch/IR/BatchEnums.td"
include "espalier/Dialect/Tree/IR/TreeBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Batch_Dialect : Dialect {
  let name = "batch";
  let cppNamespace = "::espalier::batch";
  let summary = "Row-wise code and matrix products over the rows of a batch";
  let description = [{
    The scheduler sorts a batch's nodes by constructor, then height, and edges
    follow their parents. So the nodes of one constructor on one level are a range
    of rows, as are all its nodes, and so are their edges. A program is a sequence
    of steps over such ranges. Packing, padding and tiling belong to each target:
    `--batch-plan-kernels` writes those of a device into the program.
  }];
  let dependentDialects = ["::espalier::tree::TreeDialect"];
  let useDefaultTypePrinterParser = 1;
}

class Batch_Op<string mnemonic, list<Trait> traits = []>
    : Op<Batch_Dialect, mnemonic, traits>;

def Batch_Buffer : Tree_StoreType<Batch_Dialect, "Buffer", "buffer"> {
  let summary = "memory with a value for each row";
}

//===----------------------------------------------------------------------===//
// The program and its memory
//===----------------------------------------------------------------------===//

def Batch_ProgramOp : Batch_Op<"program", [HasParent<"::mlir::ModuleOp">,
    IsolatedFromAbove, NoTerminator, NoRegionArguments]> {
  let summary = "Buffers, and the phases that fill them";
  let arguments = (ins TypeAttrOf<Tree_Float>:$real);
  let regions = (region MaxSizedRegion<1>:$body);
  let assemblyFormat = "$real attr-dict-with-keyword $body";
}

def Batch_BufferOp : Batch_Op<"buffer",
    [HasParent<"ProgramOp">, Tree_NamedResult]> {
  let summary = "Uninitialised memory";
  let description = [{
    A `local` buffer carries values between the steps of one `batch.range`, so
    every piece of that range can use the same memory. Each row of a `stacked`
    buffer is a matrix, whose rows a matrix step takes one by one.

    ```mlir
    %y = batch.buffer local : <@Phrase, tensor<750xf32>>
    ```
  }];
  let arguments = (ins UnitAttr:$local, UnitAttr:$stacked);
  let results = (outs Res<Batch_Buffer, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    (`local` $local^)? (`stacked` $stacked^)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

def Batch_GradientOp : Batch_Op<"gradient",
    [HasParent<"ProgramOp">, Tree_NamedResult]> {
  let summary = "A parameter's gradient, which the program only adds to";
  let description = [{
    ```mlir
    %dw = batch.gradient @w : <shared, f32>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$parameter);
  let results = (outs Batch_Buffer:$result);
  let assemblyFormat = "$parameter attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Batch_ExportOp : Batch_Op<"export", [HasParent<"ProgramOp">]> {
  let summary = "Shares a buffer with the runtime";
  let description = [{
    `number` is the entry point's place in the program or, for an input and a
    contribution, the datum's or the parameter's place in the module. A probe's
    is its place among the probes. An `undefined` buffer says where a NaN decided
    the buffer that is exported just before it.

    ```mlir
    batch.export value 0 %loss : <example, f32>
    ```
  }];
  let arguments = (ins Batch_Role:$role, I64Attr:$number, Batch_Buffer:$buffer);
  let assemblyFormat = "$role $number $buffer attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

class Batch_Loop<string mnemonic, list<string> parents>
    : Batch_Op<mnemonic, [ParentOneOf<parents>, NoTerminator, NoRegionArguments,
                          RecursiveMemoryEffects]> {
  let regions = (region MaxSizedRegion<1>:$body);
  let hasVerifier = 1;
}

def Batch_PhaseOp : Batch_Loop<"phase", ["ProgramOp"]> {
  let summary = "The steps of the forward or the backward pass";
  let arguments = (ins Batch_Phase:$phase);
  let assemblyFormat = "$phase attr-dict-with-keyword $body";
}

def Batch_ClearOp : Batch_Op<"clear", [HasParent<"PhaseOp">]> {
  let summary = "Sets every row of a buffer to zero";
  let arguments = (ins Arg<Batch_Buffer, "", [MemWrite]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Batch_DeriveOp : Batch_Op<"derive", [HasParent<"PhaseOp">]> {
  let summary = "Says that a buffer now holds a derived parameter";
  let description = [{
    ```mlir
    batch.derive @"f(W)" = %derived : <once, tensor<32x32xf32>>
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$parameter, Batch_Buffer:$buffer);
  let assemblyFormat = "$parameter `=` $buffer attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Batch_LevelsOp : Batch_Loop<"levels", ["PhaseOp"]> {
  let summary = "Runs its ranges once for each height, or each level of their rosters";
  let arguments = (ins Batch_Direction:$direction);
  let assemblyFormat = "$direction attr-dict-with-keyword $body";
}

def Batch_KernelOp : Batch_Loop<"kernel", ["PhaseOp", "LevelsOp"]> {
  let summary = "Ranges that do not depend on each other, as one launch on a device";
  let description = [{
    Each range is a *task*, and has one step. A product may have two more. A
    row-wise step before it gives its input, element by element as the product needs
    them. One after it runs on each tile of its output.

    ```mlir
    batch.kernel "forward_level_2" {
      batch.range @Phrase ["Leaf"] { batch.rows %n: @Phrase { ... } }
      batch.range @Phrase ["Pair"] {
        batch.rows %n: @Phrase { ... }
        batch.product %y = @U * %x {tiles = ["32x64", "16x32"]} : ...
      }
    }
    ```
  }];
  let arguments = (ins StrAttr:$label);
  let assemblyFormat = "$label attr-dict-with-keyword $body";
}

def Batch_RangeOp : Batch_Loop<"range", ["PhaseOp", "LevelsOp", "KernelOp"]> {
  let summary = "Runs steps over independent rows";
  let description = [{
    The rows are all those of a domain, or the nodes of some constructors; inside
    `batch.levels`, only those of the current height. A target may cut the range
    into pieces, and run all the steps for one piece before the next. With the
    attribute `roster`, they are only the nodes that the scheduler lists there.

    ```mlir
    batch.range @Phrase ["Pair"] {
      batch.rows %n: @Phrase { ... }
      batch.product %y = @U * %x : ...
      batch.rows %n: @Phrase { ... }
    }
    ```
  }];
  let arguments = (ins TypeAttrOf<Tree_Row>:$row,
                       OptionalAttr<StrArrayAttr>:$constructors);
  let assemblyFormat = [{
    custom<RowDomain>($row) ($constructors^)? attr-dict-with-keyword $body
  }];
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

def Batch_RowsOp : Batch_Op<"rows", [HasParent<"RangeOp">, NoTerminator,
    RecursiveMemoryEffects,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Code for one row, run for each row of the range";
  let description = [{
    It holds the same ops as a `tree.case`, with buffers for columns. The result is
    that of running the rows one after another.
  }];
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = [{
    ::mlir::BlockArgument getRow() { return getBody().getArgument(0); }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

// A parameter's elements are seen as a sequence of matrices, of which a step
// uses `count` from number `first`. With `choice`, each row has the number of its
// own among those, or -1 to take no part. Buffers of edges stand for the edges
// below the range's nodes. With `corner`, a matrix is the parameter's last two
// axes, and the step touches only the part that begins at that row and column.
class Batch_MatrixStep<string mnemonic, dag operands>
    : Batch_Op<mnemonic, [HasParent<"RangeOp">]> {
  let arguments = !con(operands, (ins
      Arg<Optional<Batch_Buffer>, "", [MemRead]>:$choice,
      DefaultValuedAttr<I64Attr, "0">:$first,
      DefaultValuedAttr<I64Attr, "1">:$count));
  let hasVerifier = 1;
}

def Batch_ProductOp : Batch_MatrixStep<"product", (ins
    Arg<Batch_Buffer, "", [MemWrite]>:$output, FlatSymbolRefAttr:$parameter,
    UnitAttr:$transposed, Arg<Batch_Buffer, "", [MemRead]>:$input,
    OptionalAttr<DenseI64ArrayAttr>:$corner)> {
  let summary = "Multiplies each row by a shared matrix";
  let description = [{
    With `corner`, the matrix is the slice that begins at that row and column.

    ```mlir
    batch.product %y = @U * %x : <@T, tensor<750xf32>>, <@T, tensor<300xf32>>
    batch.product %dx = transposed @up * %dy by %k : <edge, i64> {count = 12}
        : <edge, tensor<8xf32>>, <edge, tensor<8xf32>>
    ```
  }];
  let assemblyFormat = [{
    $output `=` (`transposed` $transposed^)? $parameter `*` $input
    (`by` $choice^ `:` type($choice))? attr-dict `:` type($output) `,` type($input)
  }];
}

def Batch_OuterSumOp : Batch_MatrixStep<"outer_sum", (ins
    Arg<Batch_Buffer, "", [MemWrite]>:$gradient,
    Arg<Batch_Buffer, "", [MemRead]>:$lhs,
    Arg<Batch_Buffer, "", [MemRead]>:$rhs,
    OptionalAttr<DenseI64ArrayAttr>:$corner)> {
  let summary = "Adds the outer products of all rows to a gradient, as one product";
  let description = [{
    ```mlir
    batch.outer_sum %dy * %x into %dU
        : <@T, tensor<750xf32>>, <@T, tensor<300xf32>>, <shared, tensor<750x300xf32>>
    ```
  }];
  let assemblyFormat = [{
    $lhs `*` $rhs `into` $gradient (`by` $choice^ `:` type($choice))? attr-dict
    `:` type($lhs) `,` type($rhs) `,` type($gradient)
  }];
}

def Batch_RowSumOp : Batch_MatrixStep<"row_sum", (ins
    Arg<Batch_Buffer, "", [MemWrite]>:$gradient,
    Arg<Batch_Buffer, "", [MemRead]>:$input)> {
  let summary = "Adds all rows of a buffer to a gradient";
  let description = [{
    The parameter's parts have the size of a row. For a table `count` is -1, and
    a choice may be any of its parts.

    ```mlir
    batch.row_sum %slot into %db : <@T, tensor<750xf32>>, <shared, tensor<750xf32>>
    ```
  }];
  let assemblyFormat = [{
    $input `into` $gradient (`by` $choice^ `:` type($choice))? attr-dict
    `:` type($input) `,` type($gradient)
  }];
}

// Each row has its `anchor`, the node whose set it attends to. With `choice`, a
// row that has -1 takes no part.
class Batch_AttentionStep<string mnemonic, dag own, string format>
    : Batch_Op<mnemonic, [HasParent<"RangeOp">, AttrSizedOperandSegments]> {
  let arguments = !con((ins Tree_NodeSet:$set,
      Arg<Batch_Buffer, "", [MemRead]>:$anchor,
      Arg<Optional<Batch_Buffer>, "", [MemRead]>:$choice,
      Arg<Batch_Buffer, "", [MemRead]>:$query,
      Arg<Batch_Buffer, "", [MemRead]>:$keys, I64Attr:$key_offset,
      Arg<Batch_Buffer, "", [MemRead]>:$values, I64Attr:$value_offset,
      Arg<Optional<Batch_Buffer>, "", [MemRead]>:$selected), own);
  let assemblyFormat = [{
    $set $anchor (`by` $choice^)? `query` $query `keys` $keys `from` $key_offset
    `values` $values `from` $value_offset (`if` $selected^)?
  }] # format # " attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

def Batch_AttendOp : Batch_AttentionStep<"attend", (ins
    Arg<Batch_Buffer, "", [MemWrite]>:$sums,
    Arg<Batch_Buffer, "", [MemWrite]>:$total,
    Arg<Batch_Buffer, "", [MemWrite]>:$top), "`into` $sums `,` $total `,` $top"> {
  let summary = "`tree.attend` for all rows, as products for those with one set";
}

def Batch_AttendAdjointOp : Batch_AttentionStep<"attend_adjoint", (ins
    Arg<Batch_Buffer, "", [MemRead]>:$top,
    Arg<Batch_Buffer, "", [MemRead]>:$sums_adjoint,
    Arg<Batch_Buffer, "", [MemRead]>:$total_adjoint,
    Arg<Batch_Buffer, "", [MemWrite]>:$query_adjoint,
    Arg<Optional<Batch_Buffer>, "", [MemWrite]>:$key_adjoints,
    Arg<Optional<Batch_Buffer>, "", [MemWrite]>:$value_adjoints,
    Arg<Variadic<Batch_Buffer>, "", [MemWrite]>:$reached), [{
    `top` $top `seeds` $sums_adjoint `,` $total_adjoint `into` $query_adjoint
    (`to_keys` $key_adjoints^)? (`to_values` $value_adjoints^)?
    (`reaches` $reached^)?}]> {
  let summary = "`tree.attend_adjoint` for all rows, likewise";
}

//===----------------------------------------------------------------------===//
// Memory, within row-wise code
//===----------------------------------------------------------------------===//

defvar Batch_RowOf = OptionalTypesMatchWith<"the row is of the buffer's domain",
    "buffer", "row", "::llvm::cast<BufferType>($_self).getRow()">;
class Batch_ValueOf<string value> : TypesMatchWith<
    "the value has the buffer's type", "buffer", value,
    "::llvm::cast<BufferType>($_self).getValue()">;

def Batch_LoadOp : Batch_Op<"load", [Batch_RowOf, Batch_ValueOf<"result">]> {
  let summary = "A buffer's value at a row";
  let arguments = (ins Arg<Batch_Buffer, "", [MemRead]>:$buffer, Tree_Row:$row);
  let results = (outs Tree_Value:$result);
  let assemblyFormat = "$buffer `[` $row `]` attr-dict `:` type($buffer)";
}

def Batch_StoreOp : Batch_Op<"store", [Batch_RowOf, Batch_ValueOf<"value">]> {
  let summary = "Sets a buffer's value at a row";
  let arguments = (ins Tree_Value:$value,
                       Arg<Batch_Buffer, "", [MemWrite]>:$buffer, Tree_Row:$row);
  let assemblyFormat = [{
    $value `into` $buffer `[` $row `]` attr-dict `:` type($buffer)
  }];
}

def Batch_AddOp : Batch_Op<"add", [AttrSizedOperandSegments, Batch_RowOf]> {
  let summary = "Adds to a buffer's value at a row, as `tree.accumulate` does";
  let arguments = (ins Tree_Value:$value,
                       Arg<Batch_Buffer, "", [MemWrite]>:$buffer,
                       Optional<Tree_Row>:$row, Variadic<I64>:$indices);
  let assemblyFormat = [{
    $value `into` $buffer (`[` $row^ `]`)? (`part` `[` $indices^ `]`)?
    attr-dict `:` type($value) `,` type($buffer)
  }];
  let hasVerifier = 1;
}

def Batch_EdgeOp : Batch_Op<"edge", [Pure]> {
  let summary = "The edge to a child that the node is known to have";
  let description = [{
    ```mlir
    %edge = batch.edge %n "left" : <@Sum>
    ```
  }];
  let arguments = (ins Tree_Node:$node, StrAttr:$field,
                       DefaultValuedAttr<I64Attr, "0">:$position);
  let results = (outs Tree_Edge:$result);
  let assemblyFormat = "$node $field (`at` $position^)? attr-dict `:` type($node)";
  let hasVerifier = 1;
}

def Batch_SegmentSumOp : Batch_Op<"segment_sum", [Batch_ValueOf<"result">]> {
  let summary = "The sum of a buffer over the rows that belong to a row";
  let description = [{
    Those are the `edges` that lead to a node, its `children`, or the `nodes` of an
    example or with a key. They are added in the order of the schedule.

    ```mlir
    %dh = batch.segment_sum %slot over edges %n : <edge, f32>, !tree.node<@Sum>
    ```
  }];
  let arguments = (ins Arg<Batch_Buffer, "", [MemRead]>:$buffer,
                       Batch_Segment:$segment, Tree_Row:$row);
  let results = (outs Tree_Value:$result);
  let assemblyFormat = [{
    $buffer `over` $segment $row attr-dict `:` type($buffer) `,` type($row)
  }];
  let hasVerifier = 1;
}
