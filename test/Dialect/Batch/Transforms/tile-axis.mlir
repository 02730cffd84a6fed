// The steps with the axis form a loop over tiles, and the others stand around it.
// RUN: %opt-declared --batch-tile-axis=size=4 --canonicalize --cse | FileCheck %s --implicit-check-not=arith.sitofp
// The last of 3 tiles of 6 begins 2 positions early, which its sum leaves out.
// RUN: %opt-declared --batch-tile-axis=size=6 --canonicalize --cse | FileCheck %s --check-prefix=OVERLAP
// So short an axis is not worth it.
// RUN: %opt-declared --batch-tile-axis | not grep tile
// A sum that is not used linearly, and another kind of reduction, forbid tiles.
// RUN: cat %S/../../Inputs/declarations.mlir %s | sed 's/arith.addf %%total/arith.maximumf %%total/' | espalier-opt --batch-tile-axis=size=4 2>&1 | FileCheck %s --check-prefix=NONLINEAR
// RUN: cat %S/../../Inputs/declarations.mlir %s | sed 's/collapse sum %%/collapse max %%/' | espalier-opt --batch-tile-axis=size=4 2>&1 | FileCheck %s --check-prefix=MAX

batch.program f32 {
  %factor = batch.buffer : <@T, f32>
  %sites = batch.buffer : <@T, tensor<16xf32>>
  %sum = batch.buffer : <@T, f32>
  %result = batch.buffer : <@T, f32>
  batch.export value 0 %result : <@T, f32>
  %dw = batch.gradient @w : <shared, f32>
  batch.phase forward {
    batch.range @T {
      batch.rows %n: @T {
        %x = tree.field @x[%n] : !tree.node<@T> -> f32
        %e = math.exp %x : f32
        batch.store %e into %factor[%n] : <@T, f32>
      }
    }
    batch.range @T {
      batch.rows %n: @T {
        %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
        %f = batch.load %factor[%n] : <@T, f32>
        %all = tree.broadcast %f [] : f32 -> tensor<16xf32>
        %y = arith.mulf %v, %all : tensor<16xf32>
        batch.store %y into %sites[%n] : <@T, tensor<16xf32>>
        %total = tree.collapse sum %y [0] : tensor<16xf32> -> f32
        %more = arith.addf %total, %f : f32
        batch.store %more into %sum[%n] : <@T, f32>
      }
    }
    batch.range @T {
      batch.rows %n: @T {
        %s = batch.load %sum[%n] : <@T, f32>
        %l = math.log %s : f32
        batch.store %l into %result[%n] : <@T, f32>
      }
    }
  }
  batch.phase backward {
    batch.range @T {
      batch.rows %n: @T {
        %y = batch.load %sites[%n] : <@T, tensor<16xf32>>
        %g = tree.collapse sum %y [0] : tensor<16xf32> -> f32
        batch.add %g into %dw : f32, <shared, f32>
        %f = batch.load %factor[%n] : <@T, f32>
        batch.add %f into %dw : f32, <shared, f32>
      }
    }
  }
}

// CHECK:      batch.buffer : <@T, tensor<4xf32>>
// CHECK:      batch.phase forward {
// CHECK-NEXT:   batch.clear %[[SUM:[a-z_0-9]+]]
// CHECK:        math.exp
// CHECK:      batch.phase forward tiles 4 {
// CHECK:        batch.tile {{.*}} : tensor<16xf32> -> tensor<4xf32>
// What lacks the axis counts in the first tile alone.
// CHECK:        %[[ONCE:.*]] = arith.select
// CHECK-NEXT:   %[[SHARE:.*]] = arith.addf %{{.*}}, %[[ONCE]]
// CHECK-NEXT:   batch.add %[[SHARE]] into %[[SUM]][%n]
// CHECK:      batch.phase backward tiles 4 {
// CHECK:        tree.collapse
// CHECK-NEXT:   batch.add
// CHECK:        scf.if
// CHECK-NEXT:     batch.add
// CHECK:      batch.phase forward {
// CHECK:        math.log

// OVERLAP:      batch.phase forward tiles 3 {
// OVERLAP:        arith.sitofp
// OVERLAP:        %[[FRESH:.*]] = arith.select {{.*}} tensor<6xf32>
// OVERLAP-NEXT:   tree.collapse sum %[[FRESH]]

// NONLINEAR:     remark: the axis of 16 does not run in tiles that fit the cache: this needs a sum along the whole of it
// NONLINEAR-NOT: tile_number
// MAX:           remark: {{.*}}: this reduction along it is not a sum
// MAX-NOT:       tile_number
