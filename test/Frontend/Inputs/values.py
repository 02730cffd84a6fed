"""Runs a model, and compares its outputs with values that Python works out.

    values.py MODEL [FLAG...]

In the model, a line `#> JSON` is an example. `#= EXPRESSION`, after an output, is Python for the
list of that output's values, one for each example; it may use the names of the math module.
`#= [None]` is a NaN, for which the command must exit with 1.
"""

import json
import math
import re
import subprocess
import sys
from pathlib import Path


def agrees(want, got):
    if isinstance(want, list | tuple):
        return isinstance(got, list) and len(want) == len(got) and all(map(agrees, want, got))
    if isinstance(want, float):
        return isinstance(got, int | float) and math.isclose(want, got, rel_tol=1e-9, abs_tol=1e-12)
    return want == got


def main(model, *flags):
    source = Path(model).read_text()
    data = "".join(f"{line}\n" for line in re.findall(r"^#> (.*)", source, re.MULTILINE))
    command = [
        "espalier",
        "predict",
        model,
        "-",
        "--format",
        "json",
        "--json",
        "--precision",
        "f64",
        *flags,
    ]
    done = subprocess.run(command, input=data, stdout=subprocess.PIPE, text=True, check=False)
    assert done.returncode == ("#= [None]" in source), done.returncode
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    expected = dict(re.findall(r"^output (\w+).*?#= (.*?)$", source, re.MULTILINE | re.DOTALL))
    faults = 0 if expected and set(expected) == set(rows[0]) else 1
    for name, expression in expected.items():
        want, got = eval(expression, dict(vars(math))), [row[name] for row in rows]
        if not agrees(want, got):
            faults += 1
            print(f"{name}: expected {want}, got {got}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
