"""Checks that two files of f64 weights hold the same tensors, but for rounding."""

import math
import sys

import weights

(_, want), (_, got) = map(weights.read, sys.argv[1:])
assert want.keys() == got.keys()
for name in want:
    for a, b in zip(want[name], got[name], strict=True):
        assert math.isclose(a, b, rel_tol=1e-8, abs_tol=1e-11), f"{name} has {b}, not {a}"
