// espalier-opt runs each stage by name, and gets what the driver gets.
// RUN: cat %S/../Dialect/Inputs/declarations.mlir %s > %t.mlir
// RUN: espalier-opt %t.mlir --tree-apply-request="entries=0 differentiate=0 parameters=0,1,2,3" --stage-pruned > %t.pruned
// RUN: espalier-opt %t.mlir --stage-tree | grep . > %t.out
// RUN: espalier build %t.mlir -q --emit tree | diff - %t.out
// RUN: espalier-opt %t.pruned --stage-adjoint | grep . > %t.out
// RUN: espalier build %t.mlir -q --emit adjoint | diff - %t.out
// RUN: espalier-opt %t.pruned --stage-adjoint=O0 --stage-batched=O0 | grep . > %t.out
// RUN: espalier build %t.mlir -q -O0 --emit batched | diff - %t.out
// RUN: espalier-opt %t.pruned --stage-adjoint --stage-batched --stage-llvm \
// RUN:   | FileCheck %s --check-prefix=CPU --implicit-check-not=scf. --implicit-check-not=arith.
// RUN: espalier-opt %t.pruned --stage-adjoint=target=cuda --stage-batched=target=cuda --stage-llvm=target=cuda \
// RUN:   | FileCheck %s --check-prefix=CUDA --implicit-check-not=gpu.module

tree.program f32 {
  %h = tree.fold @T (%self_h: f32) {
    tree.case %n: @T fills %self_h : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %below = tree.reduce children %n : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %self_h[%k] : !tree.column<@T, f32>
        tree.yield %each : f32
      }
      %p = arith.mulf %w, %below : f32
      %q = math.tanh %p : f32
      %y = arith.addf %x, %q : f32
      tree.yield %y : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %top = tree.at %h[%t] : !tree.column<@T, f32>
      tree.yield %top : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CPU-DAG: llvm.func @forward
// CPU-DAG: llvm.func @backward
// CUDA:    nvvm.read.ptx.sreg.tid.x
