// Of a fold's two products, the one that does not recurse moves to a map.
// RUN: %opt-declared --tree-hoist-products --canonicalize | FileCheck %s --implicit-check-not=tree.contract

tree.program f32 {
  %h = tree.fold @T (%self_h: tensor<16xf32>) {
    tree.case %n: @T fills %self_h : tensor<16xf32> {
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %A = tree.param @A : tensor<16x16xf32>
      %B = tree.param @B : tensor<16x16xf32>
      %below = tree.reduce children %n : <@T> [sum] -> tensor<16xf32> {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, tensor<16xf32>>
        tree.yield %each : tensor<16xf32>
      }
      %own = tree.contract "ij,j->i" %A, %v : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      %rest = tree.contract "ij,j->i" %B, %below : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      %y = arith.addf %own, %rest : tensor<16xf32>
      tree.yield %y : tensor<16xf32>
    }
  }
  %root = tree.map example (%self_root: !tree.node<@T>) {
    tree.case %e: example fills %self_root : !tree.node<@T> {
      %t = tree.argument %e "t" : <@T>
      tree.yield %t : !tree.node<@T>
    }
  }
  tree.entry output "y" (%h : !tree.column<@T, tensor<16xf32>>)
      over nodes of %root : !tree.column<example, !tree.node<@T>>
}

// CHECK: %hoisted = tree.map @T
// CHECK:   tree.contract "ij,j->i" %A,
// CHECK: tree.fold @T
// CHECK:   tree.at %hoisted[%n]
// CHECK:   tree.contract "ij,j->i" %B,
