// A cross-entropy is written out in ops that the targets know.
// RUN: %opt-declared --tree-expand-losses | FileCheck %s --implicit-check-not=tree.cross_entropy

tree.program f32 {
  %y = tree.map @T (%self_y: f32) {
    tree.case %n: @T fills %self_y : f32 {
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %k = arith.constant 3 : i64
      %cost = tree.cross_entropy %v, %k : tensor<16xf32>
      tree.yield %cost : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %y[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CHECK:     tree.collapse max
// CHECK-DAG: tree.index %{{.*}} axis 0 at %c3
// CHECK-DAG: math.{{exp|log}}
