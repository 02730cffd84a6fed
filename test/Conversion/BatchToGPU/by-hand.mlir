// A level loop becomes a kernel that is launched for each height.
// RUN: %opt-declared --convert-batch-to-gpu | FileCheck %s --implicit-check-not=batch.

batch.program f32 {
  %y = batch.buffer : <@T, tensor<16xf32>>
  batch.export value 0 %y : <@T, tensor<16xf32>>
  batch.phase forward {
    batch.levels up {
      batch.range @T ["Node"] {
        batch.rows %n: @T {
          %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
          %square = arith.mulf %v, %v : tensor<16xf32>
          batch.store %square into %y[%n] : <@T, tensor<16xf32>>
        }
      }
    }
  }
}

// CHECK: gpu.module
// CHECK: @forward_level_
// CHECK: arith.mulf %{{.*}} : f32
