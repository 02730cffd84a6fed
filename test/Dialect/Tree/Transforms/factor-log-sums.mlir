// A logsumexp over a weight and a vector becomes a product, with a way back.
// RUN: %opt-declared --tree-factor-log-sums --canonicalize | FileCheck %s

tree.program f32 {
  %y = tree.map @T (%self_y: tensor<16xf32>) {
    tree.case %n: @T fills %self_y : tensor<16xf32> {
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %A = tree.param @A : tensor<16x16xf32>
      %columns = tree.broadcast %v [0] : tensor<16xf32> -> tensor<16x16xf32>
      %terms = arith.addf %columns, %A : tensor<16x16xf32>
      %sums = tree.collapse logsumexp %terms [0] : tensor<16x16xf32> -> tensor<16xf32>
      tree.yield %sums : tensor<16xf32>
    }
  }
}

// CHECK:      %[[MATRIX:.*]] = math.exp %{{.*}} : tensor<16x16xf32>
// CHECK:      %[[VECTOR:.*]] = math.exp %{{.*}} : tensor<16xf32>
// CHECK-NEXT: tree.contract "ab,a->b" %[[MATRIX]], %[[VECTOR]]
// CHECK:      %[[DOUBTS:.*]] = tree.collapse sum
// CHECK-NEXT: %[[TRUSTED:.*]] = arith.cmpf oeq, {{.*}}%[[DOUBTS]]
// CHECK-NEXT: scf.if %[[TRUSTED]]
// CHECK:        math.log
// CHECK:      } else {
// CHECK-NEXT:   tree.broadcast
// CHECK-NEXT:   arith.addf
// CHECK-NEXT:   tree.collapse logsumexp
