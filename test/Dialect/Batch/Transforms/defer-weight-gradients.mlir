// Rows keep an outer product's factors, which are multiplied after the level loop.
// RUN: %opt-declared --batch-defer-weight-gradients --canonicalize | FileCheck %s --implicit-check-not=tree.contract

batch.program f32 {
  %dy = batch.buffer : <@T, tensor<16xf32>>
  batch.export seed 0 %dy : <@T, tensor<16xf32>>
  %dA = batch.gradient @A : <shared, tensor<16x16xf32>>
  batch.phase forward {
  }
  batch.phase backward {
    batch.levels down {
      batch.range @T {
        batch.rows %n: @T {
          %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
          %g = batch.load %dy[%n] : <@T, tensor<16xf32>>
          %outer = tree.contract "i,j->ij" %g, %v : (tensor<16xf32>, tensor<16xf32>) -> tensor<16x16xf32>
          batch.add %outer into %dA : tensor<16x16xf32>, <shared, tensor<16x16xf32>>
        }
      }
    }
  }
}

// CHECK:      batch.levels down
// CHECK:      batch.store
// CHECK-NEXT:     }
// CHECK-NEXT:   }
// CHECK-NEXT: }
// CHECK-NEXT: batch.range @T
// CHECK-NEXT:   batch.outer_sum %{{.*}} * %{{.*}} into %dA
