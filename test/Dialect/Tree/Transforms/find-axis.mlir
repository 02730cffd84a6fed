// The axis shrinks to one position, at which the field is read.
// RUN: %opt-declared --tree-find-axis=least=16 --canonicalize --cse | FileCheck %s
// So short an axis is not worth it.
// RUN: %opt-declared --tree-find-axis | not grep position
// DEFINE: %{edited} = cat %S/../../Inputs/declarations.mlir %s | sed
// DEFINE: %{refuses} = espalier-opt --tree-find-axis=least=16 2>&1 | FileCheck %s --implicit-check-not=tree.position
// RUN: %{edited} 's/arith.addf %%total/arith.maximumf %%total/' | %{refuses} --check-prefix=NONLINEAR
// RUN: %{edited} 's/collapse sum %%/collapse max %%/' | %{refuses} --check-prefix=MAX
// RUN: %{edited} 's/math.tanh/tree.cumsum/' | %{refuses} --check-prefix=MIXES
// RUN: %{edited} 's/<2xf32>/<64xf32>/g' | %{refuses} --check-prefix=REPEATS

tree.program f32 {
  %sites = tree.map @T (%self: tensor<16xf32>) {
    tree.case %n: @T fills %self : tensor<16xf32> {
      %v = tree.field @v[%n] : !tree.node<@T> -> tensor<16xf32>
      %y = math.tanh %v : tensor<16xf32>
      tree.yield %y : tensor<16xf32>
    }
  }
  %plain, %sum = tree.map example (%self_plain: f32, %self_sum: tensor<2xf32>) {
    tree.case %e: example fills %self_plain, %self_sum : f32, tensor<2xf32> {
      %t = tree.argument %e "t" : <@T>
      %x = tree.field @x[%t] : !tree.node<@T> -> f32
      %y = tree.at %sites[%t] : !tree.column<@T, tensor<16xf32>>
      %total = tree.collapse sum %y [0] : tensor<16xf32> -> f32
      %more = arith.addf %total, %x : f32
      %both = tree.broadcast %more [] : f32 -> tensor<2xf32>
      %negative = arith.negf %both : tensor<2xf32>
      tree.yield %x, %negative : f32, tensor<2xf32>
    }
  }
  tree.entry output "y" (%plain, %sum : !tree.column<example, f32>, !tree.column<example, tensor<2xf32>>)
}

// CHECK:      tree.program f32 attributes {positions = 16 : i64}
// CHECK:        %[[AT:.*]] = tree.position
// CHECK:        tree.index %{{.*}} axis 0 at %[[AT]] : tensor<16xf32> -> f32
// CHECK:        math.tanh %{{.*}} : tensor<1xf32>
// What lacks the axis counts at the first position alone.
// CHECK:        %[[ONCE:.*]] = arith.select
// CHECK-NEXT:   arith.addf %{{.*}}, %[[ONCE]]
// CHECK:      tree.entry {{.*}} {sums = array<i64: 1>}

// NONLINEAR: remark: the axis of 16 does not run in tiles that fit the cache: this needs a sum along the whole of it
// MAX:       remark: {{.*}}: this reduction along it is not a sum
// MIXES:     remark: {{.*}}: this depends on positions along it
// REPEATS:   remark: {{.*}}: each position would repeat this, which lacks the axis
