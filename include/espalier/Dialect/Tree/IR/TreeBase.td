// The tree dialect, with its types, enums and attributes.

#ifndef ESPALIER_TREE_BASE_TD
#define ESPALIER_TREE_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"

def Tree_Dialect : Dialect {
  let name = "tree";
  let cppNamespace = "::espalier::tree";
  let summary = "Recursion over trees as sweeps that fill columns";
  let description = [{
    A module holds declarations and one `tree.program`: a straight line of
    sweeps over the nodes or examples of a batch, then the entry points that
    name their columns. Inside a sweep is ordinary code for one row, in `arith`,
    `math`, `scf.if` and this dialect's tensor ops.

    A real is `f32` or `f64` throughout a module. An integer, a class or a
    vocabulary's value is `i64`, and a bool is `i1`. A tensor has a static shape
    and a rank of 1 or more.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

class Tree_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tree_Dialect, mnemonic, traits>;

def Tree_NamedResult
    : DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>;

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

class Tree_Type<string name, string typeMnemonic>
    : TypeDef<Tree_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Tree_Node : Tree_Type<"Node", "node"> {
  let summary = "a node of a tree";
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$tree);
  let assemblyFormat = "`<` $tree `>`";
}

def Tree_Example : Tree_Type<"Example", "example"> {
  let summary = "an example of the batch";
}

def Tree_Edge : Tree_Type<"Edge", "edge"> {
  let summary = "a child, as seen from one of its parents";
}

def Tree_Item : Tree_Type<"Item", "item"> {
  let summary = "a value in a node's or an example's list of data";
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$datum);
  let assemblyFormat = "`<` $datum `>`";
}

def Tree_Key : Tree_Type<"Key", "key"> {
  let summary = "one of the distinct values of a discrete field in the batch";
  let description = [{
    With `of`, the keys are only the *repeats*: the values that two or more children
    of one constructor have, below nodes of some others, in one child field or in any.

    ```mlir
    !tree.key<@Phrase.word of "Leaf" below ["Pair"] "left">
    ```
  }];
  let parameters = (ins "::mlir::FlatSymbolRefAttr":$datum,
                        "::mlir::StringAttr":$leaf, "::mlir::ArrayAttr":$parents,
                        "::mlir::StringAttr":$field);
  let builders = [
    TypeBuilder<(ins "::mlir::FlatSymbolRefAttr":$datum), [{
      return $_get($_ctxt, datum, ::mlir::StringAttr(), ::mlir::ArrayAttr(),
                   ::mlir::StringAttr());
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
}

def Tree_Once : Tree_Type<"Once", "once"> {
  let summary = "the one row of code that runs once for the whole batch";
}

def Tree_Row : AnyTypeOf<[Tree_Node, Tree_Example, Tree_Edge, Tree_Item,
                          Tree_Key, Tree_Once]>;
def Tree_Owner : AnyTypeOf<[Tree_Node, Tree_Example, Tree_Item]>;

//===----------------------------------------------------------------------===//
// Values, and stores with a value for each row
//===----------------------------------------------------------------------===//

def Tree_Float : AnyTypeOf<[F32, F64]>;
def Tree_Tensor : StaticShapeTensorOf<[F32, F64]>;
def Tree_Real : AnyTypeOf<[Tree_Float, Tree_Tensor], "a real scalar or tensor">;
def Tree_Value : AnyTypeOf<[Tree_Real, I64, I1, Tree_Node], "a value">;

// The row type is printed as a domain: @Tree, example, edge, item<@datum>,
// key<@datum>, once, or `shared` for NoneType, which stands for the single row of
// a parameter.
class Tree_StoreType<Dialect dialect, string name, string typeMnemonic>
    : TypeDef<dialect, name> {
  let mnemonic = typeMnemonic;
  let parameters = (ins "::mlir::Type":$row, "::mlir::Type":$value);
  let assemblyFormat = "`<` custom<Domain>($row) `,` $value `>`";
  let builders = [
    TypeBuilderWithInferredContext<
        (ins "::mlir::Type":$row, "::mlir::Type":$value),
        [{ return $_get(value.getContext(), row, value); }]>
  ];
}

def Tree_Column : Tree_StoreType<Tree_Dialect, "Column", "column"> {
  let summary = "an immutable value for each row";
}

def Tree_Accumulator
    : Tree_StoreType<Tree_Dialect, "Accumulator", "accumulator"> {
  let summary = "an add-only sum for each row";
}

def Tree_Tape : Tree_StoreType<Tree_Dialect, "Tape", "tape"> {
  let summary = "a value that a row saves for its own adjoint";
}

//===----------------------------------------------------------------------===//
// Enums and attributes
//===----------------------------------------------------------------------===//

class Tree_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
          !foreach(i, !range(cases),
                   I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::espalier::tree";
}

def Tree_Combiner : Tree_Enum<"Combiner", "how a reduction combines values",
    ["Sum", "Prod", "Max", "Min", "LogSumExp"]>;
def Tree_NodeSet : Tree_Enum<"NodeSet", "a set of nodes, or of a list's items",
    ["Nodes", "Children", "Siblings", "Items"]>;
def Tree_Arity : Tree_Enum<"Arity", "how many values a field has",
    ["One", "Optional", "List"]>;
def Tree_Measure : Tree_Enum<"Measure", "a node's place in its tree",
    ["Index", "Depth", "Height"]>;
def Tree_Side : Tree_Enum<"Side", "a node of a sequence, seen from another",
    ["Previous", "Next", "First", "Last"]>;
def Tree_EntryKind : Tree_Enum<"EntryKind", "the kind of an entry point",
    ["Loss", "Output", "Metric"]>;
def Tree_Distribution : Tree_Enum<"Distribution", "a random initial value",
    ["Normal", "Uniform", "Glorot"]>;

def Tree_Combiners : TypedArrayAttrBase<Tree_Combiner, "combiners">;

def Tree_Noise : AttrDef<Tree_Dialect, "Noise"> {
  let mnemonic = "noise";
  let summary = "a random term of a parameter's initial value";
  let description = [{
    `scale` times a draw from normal(0, a), uniform(a, b) or Glorot's uniform.
    The scale is an f64 tensor that repeats over the parameter's elements.
  }];
  let parameters = (ins EnumParameter<Tree_Distribution>:$distribution,
                        "::mlir::FloatAttr":$a, "::mlir::FloatAttr":$b,
                        "::mlir::DenseElementsAttr":$scale);
  let assemblyFormat = "`<` $distribution `(` $a `,` $b `)` `*` $scale `>`";
}

#endif
