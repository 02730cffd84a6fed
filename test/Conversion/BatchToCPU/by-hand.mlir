// Row-wise code becomes native vectors or, unfused, scalars.
// RUN: %opt-declared --convert-batch-to-cpu=vector-bytes=16 | FileCheck %s --implicit-check-not=batch.
// RUN: %opt-declared --convert-batch-to-cpu=fuse=false | FileCheck %s --check-prefix=PLAIN --implicit-check-not=xf32

batch.program f32 {
  %y = batch.buffer : <@T, tensor<16xf32>>
  batch.export value 0 %y : <@T, tensor<16xf32>>
  batch.phase forward {
    batch.range @T {
      batch.rows %n: @T {
        %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
        %square = arith.mulf %v, %v : tensor<16xf32>
        batch.store %square into %y[%n] : <@T, tensor<16xf32>>
      }
    }
  }
}

// CHECK: llvm.func @forward
// CHECK: arith.mulf %{{.*}} : vector<{{4|8}}xf32>
// PLAIN: arith.mulf %{{.*}} : f32
