// A costly factor that lacks the long axis moves to a map, even from a loop over children.
// One that recurses stays, as does all beside a short axis.
// RUN: %opt-declared --tree-hoist-from-axis --canonicalize | FileCheck %s
// RUN: cat %S/../../Inputs/declarations.mlir %s | sed s/512/511/g | espalier-opt --tree-hoist-from-axis | not grep hoisted

tree.program f32 {
  %h = tree.fold @T (%self_h: tensor<512xf32>) {
    tree.case %n: @T fills %self_h : tensor<512xf32> {
      %below = tree.reduce children %n : <@T> [sum] -> tensor<512xf32> {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, tensor<512xf32>>
        %x = tree.field @x[%k] : !tree.node<@T> -> f32
        %decay = math.exp %x : f32
        %all = tree.broadcast %decay [] : f32 -> tensor<512xf32>
        %scaled = arith.mulf %each, %all : tensor<512xf32>
        tree.yield %scaled : tensor<512xf32>
      }
      %total = tree.collapse sum %below [0] : tensor<512xf32> -> f32
      %squashed = math.tanh %total : f32
      %y = tree.broadcast %squashed [] : f32 -> tensor<512xf32>
      tree.yield %y : tensor<512xf32>
    }
  }
  %root = tree.map example (%self_root: !tree.node<@T>) {
    tree.case %e: example fills %self_root : !tree.node<@T> {
      %t = tree.argument %e "t" : <@T>
      tree.yield %t : !tree.node<@T>
    }
  }
  tree.entry output "y" (%h : !tree.column<@T, tensor<512xf32>>)
      over nodes of %root : !tree.column<example, !tree.node<@T>>
}

// CHECK:     %hoisted = tree.map @T
// CHECK:       math.exp
// CHECK:     tree.fold @T
// CHECK:       tree.at %hoisted[%k]
// CHECK-NOT:   math.exp
// CHECK:       math.tanh
