// What rows add to a gradient goes to a slot of each, which a later step sums.
// RUN: %opt-declared --batch-segment-sums --canonicalize | FileCheck %s --implicit-check-not="into %dw : f32"

batch.program f32 {
  %dw = batch.gradient @w : <shared, f32>
  batch.phase forward {
  }
  batch.phase backward {
    batch.range @T {
      batch.rows %n: @T {
        %x = tree.field @x[%n] : !tree.node<@T> -> f32
        batch.add %x into %dw : f32, <shared, f32>
      }
    }
  }
}

// CHECK: %[[X:.*]] = tree.field @x
// CHECK: %[[X]] into %[[SLOT:.*]][%n]
// CHECK: batch.row_sum %[[SLOT]] into %dw
