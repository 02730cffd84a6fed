// Each copy of a case has only the branch that its constructors take, even before any tidying.
// RUN: %opt-declared --tree-specialize | FileCheck %s --implicit-check-not=scf.if --implicit-check-not=math.

tree.program f32 {
  %h = tree.map @T (%self_h: f32) {
    tree.case %n: @T fills %self_h : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %leaf = tree.is %n ["Leaf"] : <@T>
      %y = scf.if %leaf -> f32 {
        %exp = math.exp %x : f32
        scf.yield %exp : f32
      } else {
        %sin = math.sin %x : f32
        scf.yield %sin : f32
      }
      tree.yield %y : f32
    }
  }
}

// CHECK:      tree.case %n: @T ["Leaf"]
// CHECK:        %[[EXP:.*]] = math.exp
// CHECK-NEXT:   tree.yield %[[EXP]]
// CHECK:      tree.case %n: @T ["Node"]
// CHECK:        %[[SIN:.*]] = math.sin
// CHECK-NEXT:   tree.yield %[[SIN]]
