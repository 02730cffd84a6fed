// The batch dialect's enums, apart so that TableGen sees no others with them.

include "mlir/IR/EnumAttr.td"

class Batch_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
          !foreach(i, !range(cases),
                   I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::espalier::batch";
}

def Batch_Phase : Batch_Enum<"Phase", "a half of a program",
    ["Forward", "Backward"]>;
def Batch_Direction : Batch_Enum<"Direction", "an order of the levels",
    ["Up", "Down"]>;
def Batch_Segment : Batch_Enum<"Segment", "the rows that belong to a row",
    ["Edges", "Children", "Nodes"]>;
def Batch_Role : Batch_Enum<"Role", "what the runtime does with a buffer",
    ["Value", "Anchor", "Selected", "Undefined", "Seed", "Seeded", "Input",
     "Contribution", "Probe"]>;
