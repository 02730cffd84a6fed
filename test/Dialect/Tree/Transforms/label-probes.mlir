// Each node column gets a label, and the module lists what it stands for.
// RUN: %opt-declared --tree-label-probes | FileCheck %s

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
  %scaled = tree.map @T (%self_scaled: f32) {
    tree.case %n: @T fills %self_scaled : f32 {
      %x = tree.field @x[%n] : !tree.node<@T> -> f32
      %w = tree.param @w : f32
      %y = arith.mulf %w, %x : f32
      tree.yield %y : f32
    }
  }
  %term = tree.map @T (%self_term: f32) {
    tree.case %n: @T fills %self_term : f32 {
      %y = tree.at %h[%n] : !tree.column<@T, f32>
      tree.yield %y : f32
    }
  }
  %loss = tree.map example (%self_loss: f32) {
    tree.case %e: example fills %self_loss : f32 {
      %t = tree.argument %e "t" : <@T>
      %total = tree.reduce nodes %t : <@T> [sum] -> f32 {
      ^bb0(%k: !tree.node<@T>, %edge: !tree.edge):
        %each = tree.at %term[%k] : !tree.column<@T, f32>
        tree.yield %each : f32
      }
      tree.yield %total : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
}

// CHECK{LITERAL}: tree.probes = [["#0", "recursive", "h"], ["#1", "value", "scaled"], ["#2", "loss_term", "term"]]
