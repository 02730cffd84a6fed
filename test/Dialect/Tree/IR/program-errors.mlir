// What the verifiers of the program and its steps reject.
// RUN: espalier-opt %s --split-input-file --verify-diagnostics

tree.program f32 { ^bb0: }
// expected-error @+1 {{stands once in a module}}
tree.program f32 { ^bb0: }

// -----

// expected-error @+1 {{stands beside a tree.program, but declares nothing}}
batch.program f32 {}
tree.program f32 { ^bb0: }

// -----

// expected-error @+1 {{has 'f64' in a program of 'f32'}}
tree.parameter @w : f64
tree.program f32 { ^bb0: }

// -----

tree.program f32 {
  // expected-error @+1 {{but a tensor has an axis and an element}}
  %0 = arith.constant dense<1.0> : tensor<f32>
}

// -----

tree.program f32 {
  // expected-error @+1 {{is code for one row, so it belongs in a case}}
  %0 = tree.unread : f32
}

// -----

tree.program f32 {
  tree.map example {
    tree.case %e: example {
      %0 = tree.unread : f32
      // expected-error @+1 {{is not supported in a tree program}}
      %1 = math.cbrt %0 : f32
      tree.yield
    }
  }
}

// -----

tree.program f32 {
  tree.map example {
    tree.case %e: example {
      // expected-error @+1 {{but conditions are computed element by element}}
      %0 = arith.constant dense<[true, false]> : tensor<2xi1>
      tree.yield
    }
  }
}

// -----

tree.program f32 {
  tree.map example {
    tree.case %e: example {
      // expected-error @+1 {{has 'index', but an integer is i64 or i1}}
      %0 = arith.constant 1 : index
      tree.yield
    }
  }
}

// -----

tree.program f32 {
  tree.map example {
    tree.case %e: example {
      // expected-error @+1 {{has 'tensor<2xi64>', but a tensor holds reals or conditions}}
      %0 = arith.constant dense<[1, 2]> : tensor<2xi64>
      tree.yield
    }
  }
}

// -----

tree.program f32 {
  %a, %b = tree.seed : !tree.column<example, f32>, !tree.column<example, f32>
  tree.map example {
    tree.case %e: example {
      %0 = tree.unread : i1
      // expected-error @+1 {{chooses between values or rows, not '!tree.column<example, f32>'}}
      %1 = arith.select %0, %a, %b : !tree.column<example, f32>
      tree.yield
    }
  }
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
tree.datum @x : !tree.column<@T, f32>
tree.program f32 {
  tree.map example {
    tree.case %e: example {
      %n = tree.unread : !tree.node<@T>
      // expected-error @+1 {{needs a key of a class or a vocabulary of '!tree.node<@T>'}}
      %0 = tree.key_of %n : <@T> -> <@x>
      tree.yield
    }
  }
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
tree.datum @c : !tree.column<@T, i64> {classes = 3}
tree.program f32 {
  tree.map @T {
    tree.case %n: @T {
      // expected-error @+1 {{needs repeats of a class or a vocabulary of '!tree.node<@T>'}}
      %0 = tree.has_key %n in !tree.key<@c> : <@T>
      tree.yield
    }
  }
}

// -----

tree.program f32 {
  // expected-error @+1 {{cannot run over '!tree.example'}}
  tree.fold example {}
}

// -----

tree.program f32 {
  // expected-error @+1 {{cannot run over '!tree.node<@T>'}}
  tree.map @T {}
}

// -----

tree.datum @x : !tree.column<example, i64> {classes = 2}
tree.program f32 {
  // expected-error @+1 {{cannot run over '!tree.key<@x>'}}
  tree.map key<@x> {}
}

// -----

tree.program f32 {
  // expected-error @+1 {{may hold only cases}}
  tree.map example { %0 = tree.unread : f32 }
}

// -----

tree.program f32 {
  // expected-error @+1 {{needs a block argument for each column}}
  %0 = "tree.map"() <{row = !tree.example}> ({ ^bb0: }) : () -> !tree.column<example, f32>
}

// -----

tree.program f32 {
  // expected-error @+1 {{fills a column of another domain}}
  %0 = "tree.map"() <{row = !tree.example}> ({
  ^bb0(%self: !tree.column<@T, f32>):
  }) : () -> !tree.column<@T, f32>
}

// -----

tree.type @T {
  tree.constructor "Leaf" {}
  tree.constructor "Link" { tree.member one "next" : @T }
}
tree.program f32 {
  // expected-error @+1 {{fills column 0 0 times at "Link", not once}}
  %value = tree.fold @T (%self: f32) {
    tree.case %n: @T ["Leaf"] fills %self : f32 {
      %0 = tree.unread : f32
      tree.yield %0 : f32
    }
  }
}

// -----

tree.type @T {
  tree.constructor "Leaf" {}
  tree.constructor "Link" { tree.member one "next" : @T }
}
tree.program f32 {
  %value = tree.map @T (%self: f32) {
    tree.case %n: @T fills %self : f32 {
      // expected-error @+1 {{reads a column of the map that is filling it}}
      %0 = tree.at %self[%n] : !tree.column<@T, f32>
      tree.yield %0 : f32
    }
  }
}

// -----

tree.type @T {
  tree.constructor "Leaf" {}
  tree.constructor "Link" { tree.member one "next" : @T }
}
tree.program f32 {
  %value = tree.fold @T (%self: f32) {
    tree.case %n: @T fills %self : f32 {
      %up = tree.parent %n : <@T>
      // expected-error @+1 {{at a node that may not be a descendant}}
      %0 = tree.at %self[%up] : !tree.column<@T, f32>
      tree.yield %0 : f32
    }
  }
}

// -----

tree.type @T {
  tree.constructor "Leaf" {}
  tree.constructor "Link" { tree.member one "next" : @T }
}
tree.program f32 {
  %value = tree.descend @T (%self: f32) {
    tree.case %n: @T fills %self : f32 {
      %next = tree.child %n "next" : <@T>
      // expected-error @+1 {{at a node that may not be an ancestor}}
      %0 = tree.at %self[%next] : !tree.column<@T, f32>
      tree.yield %0 : f32
    }
  }
}

// -----

tree.type @T {
  tree.constructor "Leaf" {}
  tree.constructor "Link" { tree.member one "next" : @T }
}
tree.program f32 {
  %value = tree.fold @T (%self: f32) {
    tree.case %n: @T fills %self : f32 {
      // expected-error @+1 {{reads a column at its own node before a case has filled it}}
      %0 = tree.at %self[%n] : !tree.column<@T, f32>
      tree.yield %0 : f32
    }
  }
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
tree.program f32 {
  tree.map @T {
    // expected-error @+1 {{takes one row, of its sweep's domain}}
    tree.case %e: example { tree.yield }
  }
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
tree.program f32 {
  tree.map @T {
    // expected-error @+1 {{lists no constructor}}
    tree.case %n: @T [] { tree.yield }
  }
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  tree.map example {
    // expected-error @+1 {{fills a column of another sweep}}
    tree.case %e: example fills %a : f32 { tree.yield }
  }
}

// -----

tree.program f32 {
  %0 = tree.map example (%self: f32) {
    // expected-error @+1 {{must yield a value for each column that it fills}}
    tree.case %e: example fills %self : f32 { tree.yield }
  }
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  tree.entry output "y" (%a : !tree.column<example, f32>)
  // expected-error @+1 {{repeats an earlier entry point}}
  tree.entry output "y" (%a : !tree.column<example, f32>)
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  // expected-error @+1 {{has an anchor, and may select, only with `over`}}
  tree.entry output "y" (%a : !tree.column<example, f32>) if %a : !tree.column<example, f32>
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  // expected-error @+1 {{needs a node for each example as its anchor}}
  tree.entry output "y" (%a : !tree.column<example, f32>) over nodes of %a : !tree.column<example, f32>
}

// -----

tree.program f32 {
  %a, %t = tree.seed : !tree.column<@T, f32>, !tree.column<example, !tree.node<@T>>
  // expected-error @+1 {{selects by a column of i1 over the anchor's tree}}
  tree.entry output "y" (%a : !tree.column<@T, f32>)
      over nodes of %t : !tree.column<example, !tree.node<@T>> if %a : !tree.column<@T, f32>
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
tree.program f32 {
  %a, %t = tree.seed : !tree.column<@T, f32>, !tree.column<example, !tree.node<@T>>
  // expected-error @+1 {{names "next", which is not a child field}}
  tree.entry output "y" (%a : !tree.column<@T, f32>)
      over children of %t : !tree.column<example, !tree.node<@T>> {field = "next"}
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  // expected-error @+1 {{names a field, which only children have}}
  tree.entry output "y" (%a : !tree.column<example, f32>) {field = "next"}
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<@T, f32>
  // expected-error @+1 {{needs numbers for each '!tree.example'}}
  tree.entry output "y" (%a : !tree.column<@T, f32>)
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, f32>
  // expected-error @+1 {{needs a format with a vocabulary or unit for each value}}
  tree.entry output "y" (%a : !tree.column<example, f32>) {format = [unit, unit]}
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, i64>
  // expected-error @+1 {{is a loss, so it has one real for each example}}
  tree.entry loss "loss" (%a : !tree.column<example, i64>)
}

// -----

tree.program f32 {
  %a = tree.seed : !tree.column<example, i64>
  // expected-error @+1 {{is a metric, so it has a real, a bool, two values of one type}}
  tree.entry metric "m" (%a : !tree.column<example, i64>)
}

// -----

tree.program f32 {
  // expected-error @+1 {{follows no entry point "loss"}}
  tree.gradient of loss "loss" wrt []
}

// -----

tree.program f32 {
  %loss = tree.map example (%self: f32) {
    tree.case %row: example fills %self : f32 {
      %0 = tree.unread : f32
      tree.yield %0 : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
  tree.gradient of loss "loss" wrt []
  // expected-error @+1 {{is a second gradient in one program}}
  tree.gradient of loss "loss" wrt []
}

// -----

tree.parameter frozen @w : f32
tree.program f32 {
  %loss = tree.map example (%self: f32) {
    tree.case %row: example fills %self : f32 {
      %0 = tree.unread : f32
      tree.yield %0 : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
  // expected-error @+1 {{asks for the gradient of the frozen @w}}
  tree.gradient of loss "loss" wrt [@w]
}

// -----

tree.datum @x : !tree.column<example, i64>
tree.program f32 {
  %loss = tree.map example (%self: f32) {
    tree.case %row: example fills %self : f32 {
      %0 = tree.unread : f32
      tree.yield %0 : f32
    }
  }
  tree.entry loss "loss" (%loss : !tree.column<example, f32>)
  // expected-error @+1 {{needs a parameter or a real datum, not @x}}
  tree.gradient of loss "loss" wrt [@x]
}

// -----

tree.program f32 {
  // expected-error @+1 {{sums reals or i1, not 'i64'}}
  %0 = tree.accumulator : <example, i64>
}

// -----

tree.program f32 {
  // expected-error @+1 {{is shared, so it must be a parameter's gradient}}
  %0 = tree.accumulator : <shared, f32>
}

// -----

tree.parameter @W : tensor<2x3xf32>
tree.program f32 {
  // expected-error @+1 {{does not have the type of @W}}
  %0 = tree.accumulator of @W : <shared, f32>
}
