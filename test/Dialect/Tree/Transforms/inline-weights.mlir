// A matrix that is a function of a node's key is computed where it is read.
// RUN: %opt-declared --tree-inline-weights | FileCheck %s

tree.parameter @M : tensor<?x16x16xf32> {vocabulary = @Word}
tree.program f32 {
  %m, %scaled = tree.map @T (%self_m: tensor<16x16xf32>, %self_scaled: tensor<16x16xf32>) {
    tree.case %n: @T fills %self_m, %self_scaled : tensor<16x16xf32>, tensor<16x16xf32> {
      %word = tree.field @word[%n] : !tree.node<@T> -> i64
      %M = tree.param @M[%word] : tensor<16x16xf32>
      %positive = math.exp %M : tensor<16x16xf32>
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %xs = tree.broadcast %x [] : f32 -> tensor<16x16xf32>
      %times = arith.mulf %xs, %M : tensor<16x16xf32>
      tree.yield %positive, %times : tensor<16x16xf32>, tensor<16x16xf32>
    }
  }
  %y = tree.map @T (%self_y: tensor<16x16xf32>) {
    tree.case %n: @T fills %self_y : tensor<16x16xf32> {
      %p = tree.parent %n : <@T>
      %a = tree.at %m[%p] : !tree.column<@T, tensor<16x16xf32>>
      %b = tree.at %scaled[%p] : !tree.column<@T, tensor<16x16xf32>>
      %sum = arith.addf %a, %b : tensor<16x16xf32>
      tree.yield %sum : tensor<16x16xf32>
    }
  }
}

// CHECK:      %[[P:.*]] = tree.parent
// CHECK-NEXT: %[[WORD:.*]] = tree.field @word[%[[P]]]
// CHECK-NEXT: tree.param @M[%[[WORD]]]
// CHECK-NEXT: math.exp
// CHECK-NEXT: tree.at %scaled[%[[P]]]
