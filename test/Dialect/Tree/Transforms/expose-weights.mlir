// (x A + B) v becomes x (A v) + B v.
// RUN: %opt-declared --tree-expose-weights --canonicalize | FileCheck %s

tree.program f32 {
  %y = tree.map @T (%self_y: tensor<16xf32>) {
    tree.case %n: @T fills %self_y : tensor<16xf32> {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %A = tree.param @A : tensor<16x16xf32>
      %B = tree.param @B : tensor<16x16xf32>
      %xs = tree.broadcast %x [] : f32 -> tensor<16x16xf32>
      %xA = arith.mulf %xs, %A : tensor<16x16xf32>
      %mix = arith.addf %xA, %B : tensor<16x16xf32>
      %p = tree.contract "ij,j->i" %mix, %v : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      tree.yield %p : tensor<16xf32>
    }
  }
  %root = tree.map example (%self_root: !tree.node<@T>) {
    tree.case %e: example fills %self_root : !tree.node<@T> {
      %t = tree.argument %e "t" : <@T>
      tree.yield %t : !tree.node<@T>
    }
  }
  tree.entry output "y" (%y : !tree.column<@T, tensor<16xf32>>)
      over nodes of %root : !tree.column<example, !tree.node<@T>>
}

// CHECK-DAG: %[[AV:.*]] = tree.contract "ij,j->i" %A,
// CHECK-DAG: %[[BV:.*]] = tree.contract "ij,j->i" %B,
// CHECK-DAG: %[[SCALED:.*]] = arith.mulf {{.*}}%[[AV]]{{.*}} : tensor<16xf32>
// CHECK:     arith.addf %[[SCALED]], %[[BV]]
