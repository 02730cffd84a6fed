// What the tests of passes put before their hand-written programs.
tree.vocabulary @Word
tree.datum @x : !tree.column<@T, f32>
tree.datum @v : !tree.column<@T, tensor<16xf32>>
tree.datum @word : !tree.column<@T, i64> {vocabulary = @Word}
tree.type @T {
  tree.constructor "Leaf" {
    tree.member one "x" : @x
    tree.member one "v" : @v
    tree.member one "word" : @word
  }
  tree.constructor "Node" {
    tree.member one "x" : @x
    tree.member one "v" : @v
    tree.member list "items" : @T
  }
}
tree.arguments { tree.member one "t" : @T }
tree.parameter @w : f32
tree.parameter @A : tensor<16x16xf32>
tree.parameter @B : tensor<16x16xf32>
tree.parameter @table : tensor<?x16xf32> {vocabulary = @Word}
