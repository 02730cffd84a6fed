"""What the tests of the Python package share."""

import json
import os
import pickle
import signal
import subprocess
import warnings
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


def in_child(compute):
    """What `compute` returns or raises in a forked child. One that hangs is ended by an alarm."""
    reader, writer = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        child = os.fork()
    if child == 0:
        signal.alarm(120)
        try:
            try:
                result = compute()
            except Exception as error:
                result = error
            with open(writer, "wb") as pipe:
                pickle.dump(result, pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader, "rb") as pipe:
        answer = pipe.read()
    assert os.waitpid(child, 0)[1] == 0, "the child hung or crashed"
    return pickle.loads(answer)
