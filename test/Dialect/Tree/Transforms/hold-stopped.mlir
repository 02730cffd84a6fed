// What is stopped reads the held parameter, and the rest reads the live one.
// RUN: %opt-declared --tree-hold-stopped --tree-prune --canonicalize | FileCheck %s

tree.program f32 {
  %y = tree.map @T (%self_y: f32) {
    tree.case %n: @T fills %self_y : f32 {
      %w = tree.param @w : f32
      %fixed = tree.stop_gradient %w : f32
      %p = arith.mulf %w, %fixed : f32
      tree.yield %p : f32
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

// CHECK:      %[[LIVE:.*]] = tree.param @w
// CHECK-NEXT: %[[HELD:.*]] = tree.param held @w
// CHECK-NEXT: %[[FIXED:.*]] = tree.stop_gradient %[[HELD]]
// CHECK-NEXT: arith.mulf %[[LIVE]], %[[FIXED]]
