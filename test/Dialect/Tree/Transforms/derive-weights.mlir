// A function of a weight alone becomes a parameter, which is computed once.
// RUN: %opt-declared --tree-derive-weights --canonicalize | FileCheck %s --implicit-check-not=math.exp

tree.program f32 {
  %y = tree.map @T (%self_y: tensor<16xf32>) {
    tree.case %n: @T fills %self_y : tensor<16xf32> {
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %A = tree.param @A : tensor<16x16xf32>
      %positive = math.exp %A : tensor<16x16xf32>
      %p = tree.contract "ij,j->i" %positive, %v : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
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

// CHECK: tree.parameter derived @[[NAME:.*]] : tensor<16x16xf32>
// CHECK: %[[ONCE:.*]] = tree.map once
// CHECK:   math.exp %A
// CHECK: tree.derive @[[NAME]] = %[[ONCE]]
// CHECK: %[[READ:.*]] = tree.param @[[NAME]]
// CHECK: tree.contract "ij,j->i" %[[READ]],
