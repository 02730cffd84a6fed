// With two children, a product of large tensors is one multiplication.
// RUN: %opt-declared --tree-unroll-pairs | FileCheck %s

tree.program f32 {
  %h = tree.fold @T (%self_h: tensor<16x16xf32>) {
    tree.case %n: @T fills %self_h : tensor<16x16xf32> {
      %below = tree.reduce children %n : <@T> [prod] -> tensor<16x16xf32> {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, tensor<16x16xf32>>
        tree.yield %each : tensor<16x16xf32>
      }
      tree.yield %below : tensor<16x16xf32>
    }
  }
  %root = tree.map example (%self_root: !tree.node<@T>) {
    tree.case %e: example fills %self_root : !tree.node<@T> {
      %t = tree.argument %e "t" : <@T>
      tree.yield %t : !tree.node<@T>
    }
  }
  tree.entry output "y" (%h : !tree.column<@T, tensor<16x16xf32>>)
      over nodes of %root : !tree.column<example, !tree.node<@T>>
}

// CHECK:      arith.cmpi eq, %{{.*}}, %c2
// CHECK-NEXT: scf.if
// CHECK-NEXT:   %[[FIRST:.*]] = tree.child %n "items" :
// CHECK-NEXT:   %[[A:.*]] = tree.at %self_h[%[[FIRST]]]
// CHECK-NEXT:   %[[SECOND:.*]] = tree.child %n "items" at 1
// CHECK-NEXT:   %[[B:.*]] = tree.at %self_h[%[[SECOND]]]
// CHECK-NEXT:   arith.mulf %[[A]], %[[B]]
// CHECK:      } else {
// CHECK-NEXT:   tree.reduce children
