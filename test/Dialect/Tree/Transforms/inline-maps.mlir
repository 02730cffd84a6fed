// A map that is read only at the root is computed only there.
// RUN: %opt-declared --tree-inline-maps | FileCheck %s --implicit-check-not=tree.map

tree.program f32 {
  %scaled = tree.map @T (%self_scaled: f32) {
    tree.case %n: @T fills %self_scaled : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %y = arith.mulf %w, %x : f32
      tree.yield %y : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %scaled[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CHECK:      tree.map example
// CHECK:      %[[ROOT:.*]] = tree.argument
// CHECK-NEXT: tree.field @x[%[[ROOT]]]
