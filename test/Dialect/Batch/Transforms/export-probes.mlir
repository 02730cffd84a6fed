// A labelled column is exported, and then its adjoint.
// RUN: %opt-declared --tree-label-probes --tree-adjoint --convert-tree-to-batch --batch-export-probes | FileCheck %s \
// RUN:   --implicit-check-not=tree.probes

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

// CHECK: batch.export probe 0 %[[H:[^ ]*]] {kind = "recursive", name = "h"}
// CHECK: batch.export probe 1 %{{.*}} {kind = "adjoint", name = "h"}
// CHECK: batch.phase forward
// CHECK-NEXT: batch.clear %[[H]]
