// A product with a weight becomes a step of its own, between two row-wise steps.
// RUN: %opt-declared --batch-split-products --canonicalize | FileCheck %s --implicit-check-not=tree.contract

batch.program f32 {
  %y = batch.buffer : <@T, tensor<16xf32>>
  batch.export value 0 %y : <@T, tensor<16xf32>>
  batch.phase forward {
    batch.range @T {
      batch.rows %n: @T {
        %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
        %A = tree.param @A : tensor<16x16xf32>
        %in = math.exp %v : tensor<16xf32>
        %p = tree.contract "ij,j->i" %A, %in : (tensor<16x16xf32>, tensor<16xf32>) -> tensor<16xf32>
        %out = math.tanh %p : tensor<16xf32>
        batch.store %out into %y[%n] : <@T, tensor<16xf32>>
      }
    }
  }
}

// CHECK:      %[[EXP:.*]] = math.exp
// CHECK-NEXT: batch.store %[[EXP]] into %[[IN:.*]][%n]
// CHECK:      batch.product %[[OUT:.*]] = @A * %[[IN]]
// CHECK:      %[[PRODUCT:.*]] = batch.load %[[OUT]][%n]
// CHECK-NEXT: math.tanh %[[PRODUCT]]
