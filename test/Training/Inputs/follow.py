"""Checks that each step's loss on OpenCL is the processor's, in f32: ESPALIER train ARGUMENTS..."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


def losses(target):
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        subprocess.run([*sys.argv[1:], "--quiet", "--target", target, "--log", log], check=True)
        lines = map(json.loads, log.read_text().splitlines())
        return [line["loss"] for line in lines if "step" in line]


errors = [abs(b - a) / abs(a) for a, b in zip(losses("cpu"), losses("opencl"), strict=True)]
print(f"Over {len(errors)} steps, the losses differ by at most {max(errors):.1e} of their size.")
sys.exit(max(errors) > 1e-3)
