// The adjoint reads a costly value from a tape, and does not compute it again.
// RUN: %opt-declared --tree-adjoint=link-origins --tree-save-values --canonicalize | FileCheck %s --implicit-check-not=math.tanh

tree.program f32 {
  %h = tree.fold @T (%self_h: f32) {
    tree.case %n: @T fills %self_h : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %below = tree.reduce children %n : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, f32>
        tree.yield %each : f32
      }
      %p = arith.mulf %w, %below : f32
      %q = math.tanh %p : f32
      %y = arith.addf %x, %q : f32
      tree.yield %y : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %h[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
  tree.gradient of loss "loss" wrt [@w]
}

// CHECK: %[[TANH:.*]] = math.tanh
// CHECK: tree.save %[[TANH]] into %[[TAPE:.*]][%n]
// CHECK: tree.descend
// CHECK: tree.at %[[TAPE]][%n]
