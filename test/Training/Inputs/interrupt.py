"""Stops a run with signals, resumes it, and compares it with an unbroken one.

interrupt.py TIMES MODEL DATA [FLAGS]
"""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

TIMES = int(sys.argv[1])
SIGNALS = [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL]
TRAIN = ["espalier", "train", *sys.argv[2:], "--resume", "--checkpoint-every", "7"]


def command(name):
    return [*TRAIN, "-o", f"{name}.safetensors", "--log", f"{name}.jsonl"]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def steps_of(path):
    return [line for line in path.read_text().splitlines() if "step" in json.loads(line)]


def main():
    subprocess.run(command("whole"), check=True, capture_output=True)
    log, generator, stopped = Path("broken.jsonl"), random.Random(0), 0
    for number in (SIGNALS * TIMES)[:TIMES]:
        # The log tells how far the run is, whatever the machine's speed.
        moment = count_lines(log) + generator.randrange(1, 60)
        with subprocess.Popen(
            command("broken"), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as run:
            while run.poll() is None and count_lines(log) < moment:
                time.sleep(0.001)
            run.send_signal(number)
            errors = run.communicate()[1]
        if run.returncode == 0:
            break
        stopped += 1
        assert run.returncode in (128 + number, -number), errors
        assert number == signal.SIGKILL or "the same command with --resume" in errors, errors
    assert stopped >= min(TIMES, 3), "the run was too short to be interrupted"
    subprocess.run(command("broken"), check=True, capture_output=True)
    assert Path("broken.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()
    assert steps_of(log) == steps_of(Path("whole.jsonl"))
    print(f"after {stopped} interruptions, the weights and the log are the same")


main()
