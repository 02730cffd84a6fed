// A case that tests its own constructor becomes a case for each answer.
// RUN: %opt-declared --tree-specialize --canonicalize | FileCheck %s --implicit-check-not=tree.is --implicit-check-not=tree.reduce

tree.program f32 {
  %h = tree.fold @T (%self_h: f32) {
    tree.case %n: @T fills %self_h : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %below = tree.reduce children %n : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, f32>
        tree.yield %each : f32
      }
      %leaf = tree.is %n ["Leaf"] : <@T>
      %y = arith.select %leaf, %x, %below : f32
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
}

// CHECK:      tree.case %n: @T ["Leaf"]
// CHECK-NEXT:   %[[X:.*]] = tree.field @x
// CHECK-NEXT:   tree.yield %[[X]]
// CHECK:      tree.case %n: @T ["Node"]
// CHECK-NEXT:   tree.reduce children
