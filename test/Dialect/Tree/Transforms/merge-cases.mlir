// Cases that differ only in their weights become one, which reads a family.
// RUN: espalier-opt %s --tree-merge-cases | espalier-opt | FileCheck %s

tree.type @T {
  tree.constructor "A" {}
  tree.constructor "B" {}
  tree.constructor "C" {}
  tree.constructor "D" {}
}
tree.parameter @a : f32
tree.parameter @b : f32
tree.parameter @all : f32
tree.program f32 {
  %y = tree.map @T (%self_y: f32) {
    tree.case %n: @T ["A"] fills %self_y : f32 {
      %w = tree.param @a : f32
      %all = tree.param @all : f32
      %r = arith.subf %w, %all : f32
      tree.yield %r : f32
    }
    tree.case %n: @T ["B"] fills %self_y : f32 {
      %w = tree.param @a : f32
      %all = tree.param @all : f32
      %r = arith.subf %all, %w : f32
      tree.yield %r : f32
    }
    tree.case %n: @T ["C"] fills %self_y : f32 {
      %w = tree.param @b : f32
      %all = tree.param @all : f32
      %r = arith.subf %w, %all : f32
      tree.yield %r : f32
    }
    tree.case %n: @T ["D"] fills %self_y : f32 {
      %w = tree.param @b : f32
      %all = tree.param @all : f32
      %r = arith.subf %w, %all : f32
      tree.yield %r : f32
    }
  }
}

// CHECK:      tree.parameter derived @a..b : f32 {tree.members = [@a, unit, @b, @b]}
// CHECK:      tree.case %n: @T ["A", "C", "D"]
// CHECK-NEXT:   tree.param @a..b credit(%n
// CHECK-NEXT:   tree.param @all :
// CHECK:      tree.case %n: @T ["B"]
// CHECK-NOT:  tree.case
