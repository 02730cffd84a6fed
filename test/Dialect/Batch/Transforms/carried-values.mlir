// A later stage computes a cheap value again, unless that takes many ops, or a buffer has it anyway.
// RUN: %opt-declared --batch-split-products | FileCheck %s

!vector = tensor<16xf32>
batch.program f32 {
  %y = batch.buffer : <@T, !vector>
  batch.export value 0 %y : <@T, !vector>
  batch.phase forward {
    batch.range @T {
      batch.rows %n: @T {
        %v = tree.field @v[%n] : !tree.node<@T> -> !vector
        %A = tree.param @A : tensor<16x16xf32>
        %short = arith.negf %v : !vector
        %0 = arith.addf %short, %v : !vector
        %1 = arith.addf %0, %v : !vector
        %2 = arith.addf %1, %v : !vector
        %3 = arith.addf %2, %v : !vector
        %4 = arith.addf %3, %v : !vector
        %5 = arith.addf %4, %v : !vector
        %long = arith.subf %5, %v : !vector
        %held = arith.mulf %long, %short : !vector
        %p = tree.contract "ij,j->i" %A, %held : (tensor<16x16xf32>, !vector) -> !vector
        %6 = arith.divf %p, %short : !vector
        %7 = arith.divf %6, %long : !vector
        %8 = arith.divf %7, %held : !vector
        batch.store %8 into %y[%n] : <@T, !vector>
      }
    }
  }
}

// CHECK:      %[[LONG:.*]] = arith.subf
// CHECK-NEXT: batch.store %[[LONG]] into %carried[%n]
// CHECK-NEXT: %[[HELD:.*]] = arith.mulf
// CHECK-NEXT: batch.store %[[HELD]] into %x[%n]
// CHECK-NEXT: }
// CHECK-NEXT: batch.product
// CHECK-NEXT: batch.rows
// CHECK-NEXT: tree.field
// CHECK-NEXT: arith.negf
// CHECK-NEXT: batch.load %carried[%n]
// CHECK-NEXT: batch.load %x[%n]
// CHECK-NEXT: batch.load
// CHECK-NEXT: arith.divf
