"""Checks that each step's loss on OpenCL is the processor's, in f64: ESPALIER train ARGUMENTS...

Training amplifies rounding, so the yardstick is how far two threads have drifted from one.
"""

import json
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path


def losses(flag):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        subprocess.run([*sys.argv[1:], "-q", "--precision=f64", flag, "--log", log], check=True)
        lines = map(json.loads, log.read_text().splitlines())
        return [line["loss"] for line in lines if "step" in line]


def drift(flag):
    """The greatest relative difference up to each step."""
    errors = (abs(b / a - 1) for a, b in zip(reference, losses(flag), strict=True))
    return list(accumulate(errors, max))


reference = losses("--threads=1")
device, threads = drift("--target=opencl"), drift("--threads=2")
print(f"In {len(device)} steps OpenCL drifts by {device[-1]:.1e}, two threads by {threads[-1]:.1e}")
for step, (got, usual) in enumerate(zip(device, threads, strict=True), 1):
    assert got <= 100 * usual + 1e-12, f"by step {step} it is {got}, and theirs is {usual}"
