"""Checks that a command gives the same numbers in an executable as in the JIT.

like_jit.py EXECUTABLE MODEL COMMAND ARGUMENT...
"""

import json
import math
import subprocess
import sys

UNSTABLE = {"seconds", "examples_per_second", "worst_error"}


def same(want, got):
    if isinstance(want, dict):
        return want.keys() == got.keys() and all(
            same(want[k], got[k]) for k in want.keys() - UNSTABLE
        )
    if isinstance(want, list):
        return len(want) == len(got) and all(map(same, want, got))
    if isinstance(want, float):
        return math.isclose(want, got, rel_tol=1e-5, abs_tol=1e-6)
    return want == got


def run(*command):
    output = subprocess.check_output([*command, *arguments, "--json"], text=True)
    return [json.loads(line) for line in output.splitlines()]


executable, model, command, *arguments = sys.argv[1:]
want, got = run("espalier", command, model), run(executable, command)
assert want and same(want, got), f"the JIT gives\n{want}\nbut the executable\n{got}"
