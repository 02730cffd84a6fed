"""Stops a run again and again with signals, resumes it, and compares it with an unbroken one."""

import json
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

TRAIN = ["espalier", "train", *sys.argv[1:], "--resume", "--checkpoint-every", "7"]


def command(name):
    return [*TRAIN, "-o", f"{name}.safetensors", "--log", f"{name}.jsonl"]


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def steps_of(path):
    return [line for line in path.read_text().splitlines() if "step" in json.loads(line)]


def main():
    subprocess.run(command("whole"), check=True, capture_output=True)
    log, generator, stopped = Path("broken.jsonl"), random.Random(0), set()
    for number in [signal.SIGTERM, signal.SIGKILL, signal.SIGINT] * 3:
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
        stopped.add(number)
        assert run.returncode in (128 + number, -number), errors
        assert number == signal.SIGKILL or "the same command with --resume" in errors, errors
    assert len(stopped) == 3, "the run was too short to be interrupted"
    subprocess.run(command("broken"), check=True, capture_output=True)
    assert Path("broken.safetensors").read_bytes() == Path("whole.safetensors").read_bytes()
    assert steps_of(log) == steps_of(Path("whole.jsonl"))


main()
