// A column that no entry point needs goes, with its code.
// RUN: %opt-declared --tree-prune --canonicalize | FileCheck %s --implicit-check-not=math.cos

tree.program f32 {
  %used, %unused = tree.map @T (%self_used: f32, %self_unused: f32) {
    tree.case %n: @T fills %self_used, %self_unused : f32, f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %sin = math.sin %x : f32
      %cos = math.cos %x : f32
      tree.yield %sin, %cos : f32, f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %used[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CHECK: tree.map @T (%self_used: f32) {
// CHECK: math.sin
