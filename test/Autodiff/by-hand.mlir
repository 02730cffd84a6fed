// espalier-opt differentiates IR written by hand, and the driver runs it.
// RUN: espalier-opt %s --tree-adjoint --canonicalize --tree-prune --canonicalize | FileCheck %s

// With w = 3 the chain's value is 1 + 2 w + 4 w^2 = 43, and its slope is 2 + 8 w = 26.
// The frozen scale halves both.
// RUN: echo '{"x": 1, "next": {"x": 2, "next": {"x": 4}}}' > %t.jsonl
// RUN: %agree %s %t.jsonl --wrt x \
// RUN:   --expect '{"loss": 21.5, "w": 13, "inputs": {"x": [[0.5, 1.5, 4.5]]}}'
// RUN: espalier grad %s %t.jsonl --check

tree.datum @x : !tree.column<@Chain, f64>
tree.type @Chain {
  tree.constructor "End" { tree.member one "x" : @x }
  tree.constructor "Link" {
    tree.member one "x" : @x
    tree.member one "next" : @Chain
  }
}
tree.arguments { tree.member one "t" : @Chain }
tree.parameter @w : f64 {initial = dense<3.0> : tensor<1xf64>}
tree.parameter frozen @scale : f64 {initial = dense<0.5> : tensor<1xf64>}

tree.program f64 {
  %value = tree.fold @Chain (%self_value: f64) {
    tree.case %n: @Chain ["End"] fills %self_value : f64 {
      %x = tree.field @x[%n] : !tree.node<@Chain> -> f64
      tree.yield %x : f64
    }
    tree.case %n: @Chain ["Link"] fills %self_value : f64 {
      %x = tree.field @x[%n] : !tree.node<@Chain> -> f64
      %w = tree.param @w : f64
      %next = tree.child %n "next" : <@Chain>
      %below = tree.at %self_value[%next] : !tree.column<@Chain, f64>
      %weighted = arith.mulf %w, %below : f64
      %sum = arith.addf %x, %weighted : f64
      tree.yield %sum : f64
    }
  }
  %loss = tree.map example (%self_loss: f64) {
    tree.case %e: example fills %self_loss : f64 {
      %t = tree.argument %e "t" : <@Chain>
      %top = tree.at %value[%t] : !tree.column<@Chain, f64>
      %scale = tree.param @scale : f64
      %scaled = arith.mulf %scale, %top : f64
      tree.yield %scaled : f64
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f64>)
  tree.gradient of loss "loss" wrt [@w]
}

// CHECK:      tree.fold @Chain
// CHECK-NOT:  tree.gradient
// CHECK:      tree.seed
// CHECK-NEXT: %dw = tree.accumulator of @w
// CHECK-NOT:  tree.accumulator of
// CHECK:      tree.descend @Chain
// Nothing at an End is asked for, so it has no case.
// CHECK-NEXT: tree.case %n: @Chain ["Link"]
// CHECK-DAG:  into %dvalue[%next]
// CHECK-DAG:  into %dw
// CHECK-NOT:  tree.case
