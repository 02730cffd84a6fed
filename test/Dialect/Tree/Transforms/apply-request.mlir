// A request keeps entry points by number, and asks for a gradient.
// RUN: %opt-declared --tree-apply-request="entries=1 differentiate=1 parameters=0 inputs=0" | FileCheck %s --implicit-check-not=tree.entry
// RUN: %opt-declared --tree-apply-request=entries=1,0 | FileCheck %s --check-prefix=BOTH --implicit-check-not=tree.gradient
// RUN: cat %S/../../Inputs/declarations.mlir %s | not espalier-opt --tree-apply-request=entries=2 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR

tree.program f32 {
  %scaled = tree.map @T (%self_scaled: f32) {
    tree.case %n: @T fills %self_scaled : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %y = arith.mulf %w, %x : f32
      tree.yield %y : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %scaled[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
  tree.entry output "y" (%loss : !tree.column<example, f32>)
}

// CHECK:      tree.entry output "y"
// CHECK-NEXT: tree.gradient of output "y" wrt [@w, @x]
// BOTH:       tree.entry output "y"
// BOTH-NEXT:  tree.entry loss
// ERROR:      has no tree.entry 2
