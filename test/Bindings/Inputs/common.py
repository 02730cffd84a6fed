"""What the tests of the Python package share."""

import json
import subprocess
from pathlib import Path

INPUTS = Path(__file__).parent
EXAMPLES = INPUTS.parents[2] / "examples"
LSTM, SAMPLE = EXAMPLES / "tree-lstm/model.esp", EXAMPLES / "tree-lstm/sample.txt"
SMALL = {"E": 6, "H": 4}


def run(*words, **options):
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)


def results(*words, **options):
    """The JSON lines that a command prints."""
    done = run(*words, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def lstm_command(command, *words):
    return results("espalier", command, LSTM, "-DE=6", "-DH=4", "--json", *words)
