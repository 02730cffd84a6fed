// A sum over siblings runs once, at their parent.
// RUN: %opt-declared --tree-hoist-reductions --canonicalize | FileCheck %s

tree.program f32 {
  %scaled = tree.map @T (%self_scaled: f32) {
    tree.case %n: @T fills %self_scaled : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %y = arith.mulf %w, %x : f32
      tree.yield %y : f32
    }
  }
  %family = tree.map @T (%self_family: f32) {
    tree.case %n: @T fills %self_family : f32 {
      %total = tree.reduce siblings %n : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %scaled[%k] : !tree.column<@T, f32>
        tree.yield %each : f32
      }
      tree.yield %total : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %family[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CHECK: tree.reduce children %n
// CHECK: %family = tree.map
// CHECK: %[[PARENT:.*]] = tree.parent %n
// Only a root, which is its own family, keeps the loop.
// CHECK: tree.same %[[PARENT]], %n
// CHECK: } else {
// CHECK-NEXT: tree.at %{{.*}}[%[[PARENT]]]
