// A product with a word's vector moves to a map over the distinct words.
// RUN: %opt-declared --tree-share-rows --canonicalize | FileCheck %s --implicit-check-not=tree.contract

tree.program f32 {
  %y = tree.map @T (%self_y: tensor<16xf32>) {
    tree.case %n: @T fills %self_y : tensor<16xf32> {
      %word = tree.field @word[%n] : !tree.node<@T> -> i64
      %row = tree.param @table[%word] : tensor<16xf32>
      %A = tree.param @A : tensor<16x16xf32>
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %p = tree.contract "ij,j->i" %A, %row : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
      %sum = arith.addf %p, %v : tensor<16xf32>
      tree.yield %sum : tensor<16xf32>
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

// CHECK: %shared = tree.map key<@word>
// CHECK:   tree.key_value
// CHECK:   tree.contract
// CHECK: %y = tree.map @T
// CHECK:   %[[KEY:.*]] = tree.key_of %n
// CHECK:   tree.at %shared[%[[KEY]]]
