"""Compares real % and // with Python's, which are NumPy's: FOLDER PRECISION TARGET."""

import json
import math
import random
import struct
import subprocess
import sys
from pathlib import Path

folder, precision, target = Path(sys.argv[1]), *sys.argv[2:]
single = precision == "f32"
AWKWARD = [(13.1, 0.1), (1e17, 3), (1, 0.1), (-1e-20, 1), (6, -3), (-6, 3), (0, -2), (7.5, -2)]
ENDLESS = ["1 % inf", "-1 // inf", "1 // inf", "5 // 0.0", "5 % 0.0", "inf % 2", "inf // 2"]
ENDLESS_VALUES = [1, -1, 0, 888, 999, 999, 999]  # As `coded` gives them.
# JSON may not keep the sign of a zero, but its reciprocal does.
MODEL = f"""
fn both(a, b) {{ [a % b, a // b, sign(1 / (a % b)), sign(1 / (a // b))] }}
output y(a: real, b: real) {{ both(a, b) }}
output constants(a: real) {{ [{", ".join(f"both({a!r} * 1.0, {b!r})" for a, b in AWKWARD)}] }}
fn coded(x) {{ if x != x {{ 999.0 }} else {{ minimum(x, 888) }} }}
output endless(one: real) {{ [{", ".join(f"coded(one * {text})" for text in ENDLESS)}] }}
param p: real = 1
param q: real = 1
loss(a: real, b: real) {{ (p * a) % (q * b) }}
"""


def rounded(x):
    return struct.unpack("f", struct.pack("f", x))[0] if single else float(x)


def check(got, a, b):
    want = [a % b, a // b, math.copysign(1, a % b), math.copysign(1, a // b)]
    # In f32, a quotient with more digits than that is rounded twice.
    slack = 2**-22 if single and abs(want[1]) > 2**22 else 0
    for x, y, tolerance in zip(got, want, [0, slack, 0, 0], strict=True):
        assert math.isclose(rounded(x), rounded(y), rel_tol=tolerance), (a, b, got, want)


def espalier(command, cases):
    records = (json.dumps({"a": a, "b": b, "one": 1}) for a, b in cases)
    (folder / "data.jsonl").write_text("\n".join(records))
    line = f"espalier {command} model.esp data.jsonl --target {target} --precision {precision} -q"
    return map(json.loads, subprocess.check_output(line.split(), cwd=folder).splitlines())


rng, most = random.Random(1), 50 if single else 450
cases = list(AWKWARD)
for spread in [4, 12, most] * 300:
    a, b = (rng.uniform(-1, 1) * 2 ** rng.uniform(-spread, spread) for _ in range(2))
    cases += [(a, b), (b * rng.randint(-99, 99), b)]
cases = [(rounded(a), rounded(b)) for a, b in cases]
folder.mkdir(exist_ok=True)
(folder / "model.esp").write_text(MODEL)
for case, result in zip(cases, espalier("predict", cases), strict=True):
    check(result["y"], *case)
for (a, b), got in zip(AWKWARD, result["constants"], strict=True):
    check(got, float(a), b)
assert result["endless"] == ENDLESS_VALUES, result

for a, b in (7.5, 2), (7.5, -2), (-7.5, 2), (-6, 3):
    (result,) = espalier("grad --json", [(a, b)])
    assert result["gradients"] == {"p": a, "q": -(a // b) * b}, (a, b, result)
