// A product with the sum over children runs only where there are some.
// RUN: %opt-declared --tree-skip-empty-sums | FileCheck %s

tree.program f32 {
  %h = tree.fold @T (%self_h: tensor<16xf32>) {
    tree.case %n: @T fills %self_h : tensor<16xf32> {
      %A = tree.param @A : tensor<16x16xf32>
      %below = tree.reduce children %n : <@T> [sum] -> tensor<16xf32> {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, tensor<16xf32>>
        tree.yield %each : tensor<16xf32>
      }
      %p = tree.contract "ij,j->i" %A, %below : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      tree.yield %p : tensor<16xf32>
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

// CHECK:      %[[COUNT:.*]] = tree.count children %n
// CHECK:      %[[SOME:.*]] = arith.cmpi sgt, %[[COUNT]], %c0
// CHECK-NEXT: scf.if %[[SOME]]
// CHECK-NEXT:   %[[SUM:.*]] = tree.reduce children
// CHECK:        tree.contract "ij,j->i" %A, %[[SUM]]
