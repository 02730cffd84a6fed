// What the verifiers of the batch dialect reject.
// RUN: espalier-opt %s --split-input-file --verify-diagnostics

batch.program f32 {
  // expected-error @+1 {{needs rows; only a gradient is shared}}
  %0 = batch.buffer : <shared, f32>
}

// -----

batch.program f32 {
  // expected-error @+1 {{is local, but is used outside one range}}
  %0 = batch.buffer local : <example, f32>
  batch.phase forward { batch.clear %0 : <example, f32> }
}

// -----

batch.program f32 {
  // expected-error @+1 {{is stacked, so it holds matrices}}
  %0 = batch.buffer stacked : <example, tensor<3xf32>>
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer stacked : <example, tensor<4x3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{needs as many vectors in a row of each buffer}}
      batch.product %y = @W * %x : <example, tensor<2xf32>>, <example, tensor<4x3xf32>>
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  // expected-error @+1 {{must be shared, with the type of a parameter}}
  %0 = batch.gradient @W : <shared, f32>
}

// -----

batch.program f32 {
  %0 = batch.buffer : <edge, f32>
  // expected-error @+1 {{needs a buffer of nodes or of examples}}
  batch.export value 0 %0 : <edge, f32>
}

// -----

batch.program f32 {
  %sum = batch.buffer : <example, f32>
  batch.phase forward {
    batch.range example {
      batch.rows %e: example {
        %0 = tree.unread : f32
        // expected-error @+1 {{needs a row exactly if the buffer is not shared}}
        batch.add %0 into %sum : f32, <example, f32>
      }
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %dW = batch.gradient @W : <shared, tensor<2x3xf32>>
  batch.phase forward {
    batch.range example {
      batch.rows %e: example {
        %0 = tree.unread : f32
        // expected-error @+1 {{has 'f32', which is not 'tensor<2x3xf32>' at 0 leading indices}}
        batch.add %0 into %dW : f32, <shared, tensor<2x3xf32>>
      }
    }
  }
}

// -----

batch.program f32 {
  batch.phase forward {}
  // expected-error @+1 {{repeats an earlier phase}}
  batch.phase forward {}
}

// -----

batch.program f32 {
  batch.phase forward {
    // expected-error @+1 {{cannot stand directly in batch.phase}}
    %0 = tree.unread : f32
  }
}

// -----

batch.program f32 {
  batch.phase forward { batch.levels up {
    // expected-error @+1 {{cannot stand directly in batch.levels}}
    %0 = tree.unread : f32
  } }
}

// -----

batch.program f32 {
  batch.phase forward { batch.range example {
    // expected-error @+1 {{cannot stand directly in batch.range}}
    %0 = tree.unread : f32
  } }
}

// -----

batch.program f32 {
  // expected-error @+1 {{reaches edges only through their parents}}
  batch.phase forward { batch.range edge {} }
}

// -----

batch.program f32 {
  // expected-error @+1 {{is in a level loop, so it must be over nodes}}
  batch.phase forward { batch.levels up { batch.range example {} } }
}

// -----

tree.type @T { tree.constructor "Leaf" {} }
batch.program f32 {
  // expected-error @+1 {{names "Link", which is not a constructor}}
  batch.phase forward { batch.range @T ["Link"] {} }
}

// -----

batch.program f32 {
  // expected-error @+1 {{takes one row, of its range's domain}}
  batch.phase forward { batch.range example { batch.rows %n: @T {} } }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer : <edge, tensor<3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{needs tensors for the range's rows, or for its edges}}
      batch.product %y = @W * %x : <example, tensor<2xf32>>, <edge, tensor<3xf32>>
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{needs an i64 for each row to choose its matrix}}
      batch.product %y = @W * %x {count = 2} : <example, tensor<2xf32>>, <example, tensor<3xf32>>
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{needs a parameter that holds matrices}}
      batch.product %y = @U * %x : <example, tensor<2xf32>>, <example, tensor<3xf32>>
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{uses matrices that 'tensor<2x3xf32>' does not hold}}
      batch.product %y = @W * %x {first = 1} : <example, tensor<2xf32>>, <example, tensor<3xf32>>
    }
  }
}

// -----

tree.parameter @W : tensor<2x3xf32>
batch.program f32 {
  %x = batch.buffer : <example, tensor<0xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{uses matrices that 'tensor<2x3xf32>' does not hold}}
      batch.product %y = @W * %x : <example, tensor<2xf32>>, <example, tensor<0xf32>>
    }
  }
}

// -----

batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  %y = batch.buffer : <example, tensor<2xf32>>
  batch.phase forward {
    batch.range example {
      // expected-error @+1 {{adds to a parameter's gradient}}
      batch.outer_sum %y * %x into %x
          : <example, tensor<2xf32>>, <example, tensor<3xf32>>, <example, tensor<3xf32>>
    }
  }
}

// -----

batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  batch.phase backward {
    batch.range example {
      // expected-error @+1 {{adds to a parameter's gradient}}
      batch.row_sum %x into %x : <example, tensor<3xf32>>, <example, tensor<3xf32>>
    }
  }
}

// -----

tree.parameter @b : tensor<2xf32>
batch.program f32 {
  %x = batch.buffer : <example, tensor<3xf32>>
  %db = batch.gradient @b : <shared, tensor<2xf32>>
  batch.phase backward {
    batch.range example {
      // expected-error @+1 {{does not hold}}
      batch.row_sum %x into %db : <example, tensor<3xf32>>, <shared, tensor<2xf32>>
    }
  }
}

// -----

batch.program f32 {
  %x = batch.buffer : <example, f32>
  batch.phase backward {
    batch.range example {
      batch.rows %e: example {
        // expected-error @+1 {{cannot sum rows of}}
        %0 = batch.segment_sum %x over edges %e : <example, f32>, !tree.example
      }
    }
  }
}
