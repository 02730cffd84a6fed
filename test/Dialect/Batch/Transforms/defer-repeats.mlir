// An edge keeps what it sends to a repeat, which a step after the sweep adds.
// RUN: %opt-declared --batch-defer-repeats | FileCheck %s

!repeat = !tree.key<@word of "Leaf" below ["Node"] "items">
batch.program f32 {
  %sums = batch.buffer : <key<@word of "Leaf" below ["Node"] "items">, f32>
  batch.phase backward {
    batch.levels down {
      batch.range @T ["Node"] {
        batch.rows %n: @T {
          %x = tree.field @x[%n] : !tree.node<@T> -> f32
          tree.reduce children %n "items" : <@T> [] {
          ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
            %repeats = tree.has_key %k in !repeat : <@T>
            scf.if %repeats {
              %key = tree.key_of %k : <@T> -> !repeat
              batch.add %x into %sums[%key] : f32, <key<@word of "Leaf" below ["Node"] "items">, f32>
            }
            tree.yield
          }
        }
      }
    }
  }
}

// CHECK:     batch.levels down
// CHECK:       batch.store %{{.*}} into %factor[%n]
// CHECK:       scf.if
// CHECK:         batch.store %k into %child[%edge]
// CHECK:         into %choice[%edge]
// CHECK-NOT:     batch.add
// CHECK:     batch.range @T ["Node"]
// CHECK:       tree.reduce children %n
// CHECK:         batch.load %choice[%edge]
// CHECK:         scf.if
// CHECK:           %[[CHILD:.*]] = batch.load %child[%edge]
// CHECK:           %[[KEY:.*]] = tree.key_of %[[CHILD]]
// CHECK:           %[[TERM:.*]] = batch.load %factor[%n]
// CHECK:           batch.add %[[TERM]] into %{{.*}}[%[[KEY]]]
