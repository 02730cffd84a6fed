"""Compares sin, cos, gelu and ** with Python's: FOLDER PRECISION TARGET."""

import json
import math
import random
import struct
import subprocess
import sys
from pathlib import Path

folder, precision, target = Path(sys.argv[1]), *sys.argv[2:]
single = precision == "f32"
epsilon = 2.0**-23 if single else 2.0**-52
large, largest = (22, 127) if single else (48, 1023)  # Exponents of angles.
MODEL = "output y(a: real, x: real, p: real) { (sin(a), cos(a), gelu(x), x ** p) }"


def rounded(x):
    return struct.unpack("f", struct.pack("f", x))[0] if single else x


def expected(a, x, p):
    """Each function's value or None, and the size that its error is measured against."""
    try:
        power = math.pow(x, p)
    except ValueError:
        power = None
    return [
        (math.sin(a), 1 + (abs(a) > 2**large)),
        (math.cos(a), 1 + (abs(a) > 2**large)),
        (x * math.erfc(-x / math.sqrt(2)) / 2, abs(x)),
        (power, power and abs(power) * (1 + abs(math.log(abs(power))))),
    ]


rng = random.Random(1)
cases = [(0, x, p) for x in (0, 1, -1, 3, -3) for p in (0, 1, 2, 3, -1, -2, 0.5)]
for _ in range(4000):
    angle = rng.uniform(-1, 1) * 2 ** rng.uniform(*rng.choice([(-10, large), (large, largest)]))
    x = rng.uniform(-1, 1) * 2 ** rng.uniform(-6, 4)
    cases.append((angle, x, rng.choice([rng.uniform(-5, 5), rng.randint(-5, 5)])))
cases = [tuple(map(rounded, case)) for case in cases]

folder.mkdir(exist_ok=True)
(folder / "model.esp").write_text(MODEL)
records = (json.dumps(dict(zip("axp", case, strict=True))) for case in cases)
(folder / "data.jsonl").write_text("\n".join(records))
command = f"espalier predict model.esp data.jsonl --target {target} --precision {precision}".split()
done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
assert done.returncode == 1 and "a NaN reaches" in done.stderr, done.stderr  # As (-3) ** 0.5 is.
lines = done.stdout.splitlines()
for case, line in zip(cases, lines, strict=True):
    for got, (want, size) in zip(json.loads(line)["y"], expected(*case), strict=True):
        close = None not in (got, want) and abs(rounded(got) - want) <= 4 * epsilon * size
        assert close or got == want, f"at {case}, {got} is not {want}"
