"""Compares `inspect` on the last example with `grad --by-node`: shares.py MODEL DATA."""

import json
import math
import subprocess
import sys


def run(command, *flags):
    arguments = ["espalier", command, *sys.argv[1:], "--json", "--precision", "f64", *flags]
    return json.loads(subprocess.check_output(arguments))


def flat(tensor):
    return [x for part in tensor for x in flat(part)] if isinstance(tensor, list) else [tensor]


def close(a, b):
    assert math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12), (a, b)


contributions = run("grad", "--by-node", "--reduce", "sum")["contributions"]
last = len(next(iter(contributions.values())))
seen = run("inspect", "--example", str(last))
assert len(seen["nodes"]) > 2
assert all(node["loss"] > 0 for node in seen["nodes"])
close(sum(node["loss"] for node in seen["nodes"]), seen["loss"])
for name, examples in contributions.items():
    parts = [flat(part) for part in examples[-1]]
    total = [sum(column) for column in zip(*parts, strict=True)]
    norm = math.hypot(*total)
    close(seen["gradients"][name], norm)
    for node, part in zip(seen["nodes"], parts, strict=True):
        along = sum(a * b for a, b in zip(part, total, strict=True)) / norm
        close(node["contributions"][name], along)
