// The loss gets an integer beside it, and each op that may be at fault gets a site.
// RUN: %opt-declared --batch-trace-faults | FileCheck %s

batch.program f32 {
  %loss = batch.buffer : <example, f32>
  batch.export value 0 %loss : <example, f32>
  batch.phase forward {
    batch.range example {
      batch.rows %e: example {
        %n = tree.argument %e "t" : <@T>
        %x = tree.field @x[%n] : !tree.node<@T> -> f32
        %log = math.log %x : f32
        batch.store %log into %loss[%e] : <example, f32>
      }
    }
  }
}

// CHECK-DAG: loc("it comes from the data, and is read here"
// CHECK-DAG: loc("this operation gives it"
// CHECK:     batch.export probe 2 %{{.*}} {kind = "place"
// CHECK:     batch.export probe 1 %{{.*}} {kind = "gradient_fault"
// CHECK:     batch.export probe 0 %[[FAULT:[^ ]*]] {kind = "loss_fault"
// CHECK:     %[[LOG:.*]] = math.log
// CHECK:     batch.store %[[LOG]] into
// CHECK-NEXT: batch.store %{{.*}} into %[[FAULT]][%e] : <example, i64>
