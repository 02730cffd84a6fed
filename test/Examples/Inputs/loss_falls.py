"""loss_falls.py WEIGHTS MODEL DATA... [FLAGS]: checks that the weights beat the untrained model."""

import json
import subprocess
import sys

# Of the first loss. A likelihood has a high floor, so the share is small.
LEAST_FALL = 0.02


def loss(*arguments):
    return json.loads(subprocess.check_output(["espalier", "eval", *arguments, "--json"]))["loss"]


weights, *arguments = sys.argv[1:]
before, after = loss(*arguments), loss(*arguments, "--weights", weights)
print(f"the loss goes from {before} to {after}")
sys.exit(not after < before * (1 - LEAST_FALL))
