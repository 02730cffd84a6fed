"""Trains a weight that holds a mask, with each kind of decay: masks.py [FLAGS]."""

import math
import subprocess
import sys
from pathlib import Path

import weights

Path("masked.esp").write_text("""
const MASK = -inf
param b: real[3] = [0.5, MASK, -0.25]
loss(s: real) { cross_entropy(b + s * [1, 2, 3], 0) }
""")
Path("plain.esp").write_text("""
param b: real[2] = [0.5, -0.25]
loss(s: real) { cross_entropy(b + s * [1, 3], 0) }
""")
Path("data.jsonl").write_text('{"s": 0.5}')


def train(model, *flags):
    """In two parts, since the optimiser's state must also load again."""
    Path("w").unlink(missing_ok=True)
    command = ["espalier", "train", model, "data.jsonl", "-q", "-o", "w", "--lr=0.1", "--decay=0.1"]
    for part in ["--steps=2"], ["--steps=4", "--resume"]:
        subprocess.run([*command, *flags, *part, *sys.argv[1:]], check=True)
    return weights.read("w")[1]["b"]


for optimizer in "adamw", "adam", "adagrad", "sgd", "sgd --momentum=0.9":
    flags = f"--optimizer={optimizer}".split()
    want = train("plain.esp", *flags)
    for mask in -math.inf, -1e30:
        first, masked, last = train("masked.esp", *flags, f"-DMASK={mask}")
        assert math.dist([first, last], want) < 1e-6, (optimizer, mask, first, last, want)
        assert masked <= 0.9 * mask, (optimizer, masked)
        if optimizer in ("adamw", "sgd"):
            assert math.isclose(masked, mask * 0.99**4, rel_tol=1e-6), (optimizer, masked)
