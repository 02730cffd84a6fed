// A comparison raises a flag, which follows its result through a fold to the output. The loss gets none.
// RUN: espalier-opt %s --tree-mark-undefined --canonicalize | FileCheck %s
// RUN: sed '/entry output/d' %s > %t.mlir
// RUN: espalier-opt %t.mlir > %t.before
// RUN: espalier-opt %t.mlir --tree-mark-undefined | diff - %t.before

tree.datum @x : !tree.column<@T, f32>
tree.type @T {
  tree.constructor "Node" {
    tree.member one "x" : @x
    tree.member list "items" : @T
  }
}
tree.arguments { tree.member one "t" : @T }

tree.program f32 {
  %zero = arith.constant 0.0 : f32
  // CHECK:      tree.fold @T (%self_positives: f32, %self_relu: f32, %self_undefined: i1)
  // CHECK:        %[[X:.*]] = tree.field @x
  // CHECK:        %[[NAN:.*]] = arith.cmpf une, %[[X]], %[[X]]
  // CHECK:        %[[BELOW:.*]]:2 = tree.reduce children {{.*}} [sum, sum] -> f32, i1
  // CHECK:          tree.at %self_undefined[
  // CHECK:        %[[ANY:.*]] = arith.ori %[[NAN]], %[[BELOW]]#1
  // CHECK:        tree.yield %{{.*}}, %{{.*}}, %[[ANY]] : f32, f32, i1
  %positives, %relu = tree.fold @T (%self_positives: f32, %self_relu: f32) {
    tree.case %n: @T fills %self_positives, %self_relu : f32, f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %positive = arith.cmpf ogt, %x, %zero : f32
      %own = arith.uitofp %positive : i1 to f32
      %below = tree.reduce children %n : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %count = tree.at %self_positives[%k] : !tree.column<@T, f32>
        tree.yield %count : f32
      }
      %total = arith.addf %own, %below : f32
      // This choice passes a NaN on by itself.
      %low = arith.cmpf ole, %x, %zero : f32
      %kept = arith.select %low, %zero, %x : f32
      tree.yield %total, %kept : f32, f32
    }
  }
  %top, %kept, %missing = tree.map example (%self_top: f32, %self_kept: f32, %self_missing: i1) {
    tree.case %e: example fills %self_top, %self_kept, %self_missing : f32, f32, i1 {
      %t = tree.argument %e "t" : <@T>
      %count = tree.at %positives[%t] : !tree.column<@T, f32>
      %value = tree.at %relu[%t] : !tree.column<@T, f32>
      %again = tree.at %relu[%t] : !tree.column<@T, f32>
      %nan = arith.cmpf une, %value, %again : f32
      tree.yield %count, %value, %nan : f32, f32, i1
    }
  }
  // CHECK:      tree.entry loss "loss" (%top : !tree.column<example, f32>){{$}}
  // CHECK-NEXT: tree.entry output "y" (%kept, %top, %missing : {{.*}}) undefined [1] where %undefined
  tree.entry loss "loss" (%top : !tree.column<example, f32>)
  tree.entry output "y" (%kept, %top, %missing : !tree.column<example, f32>, !tree.column<example, f32>, !tree.column<example, i1>)
}
