// A product with each child is read from a map, where the child is a leaf whose word repeats.
// RUN: espalier-opt %s --tree-share-leaves | espalier-opt | FileCheck %s

tree.vocabulary @Word
tree.datum @word : !tree.column<@T, i64> {vocabulary = @Word}
tree.type @T {
  tree.constructor "Leaf" { tree.member one "word" : @word }
  tree.constructor "Node" { tree.member list "items" : @T }
}
tree.arguments { tree.member one "t" : @T }
tree.parameter @U : tensor<256x256xf32>
tree.parameter @table : tensor<?x256xf32> {vocabulary = @Word}

tree.program f32 {
  %h = tree.fold @T (%self_h: tensor<256xf32>) {
    tree.case %n: @T ["Leaf"] fills %self_h : tensor<256xf32> {
      %word = tree.field @word[%n] : !tree.node<@T> -> i64
      %row = tree.param @table[%word] : tensor<256xf32>
      tree.yield %row : tensor<256xf32>
    }
    tree.case %n: @T ["Node"] fills %self_h : tensor<256xf32> {
      %U = tree.param @U : tensor<256x256xf32>
      %below = tree.reduce children %n : <@T> [max] -> tensor<256xf32> {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %x = tree.at %self_h[%k] : !tree.column<@T, tensor<256xf32>>
        %y = tree.contract "ij,j->i" %U, %x
            : (tensor<256x256xf32>, tensor<256xf32>) -> tensor<256xf32>
        tree.yield %y : tensor<256xf32>
      }
      tree.yield %below : tensor<256xf32>
    }
  }
}

// CHECK:      %repeated = tree.map key<@word of "Leaf" below ["Node"]>
// CHECK:        %[[LEAF:.*]] = tree.key_node
// CHECK:        tree.field @word[%[[LEAF]]]
// CHECK:        tree.contract
// CHECK:      tree.fold
// CHECK:        %[[REPEATS:.*]] = tree.has_key %k in !tree.key<@word of "Leaf" below ["Node"]>
// CHECK:        scf.if %[[REPEATS]]
// CHECK-NEXT:     %[[KEY:.*]] = tree.key_of %k
// CHECK-NEXT:     tree.at %repeated[%[[KEY]]]
// CHECK:        else
// CHECK-NEXT:     tree.contract
