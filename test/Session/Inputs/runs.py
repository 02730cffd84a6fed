"""Stops and breaks runs of training, in a new folder: runs.py CHECK."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

MODEL = """
param w: real = 0
loss(y: real) { squared_error(w, y) }
output weight(y: real) { w }
defaults { optimizer = sgd, batch = 1, threads = 1 }
"""
TRAIN = "train m.esp d.jsonl -o w --log log --plot plot"
FILES = ["w", "log", "plot"]
ENDLESS = "--epochs 1000000"


def run(command, status=0, **more):
    more.setdefault("stdout", subprocess.PIPE)
    done = subprocess.run(
        ["espalier", *command.split()], stderr=subprocess.PIPE, text=True, check=False, **more
    )
    assert done.returncode == status, (command, done)
    return done


@contextlib.contextmanager
def running(command, hangup=signal.SIG_DFL):
    """A run that has finished an epoch. It stalls once its unread output fills the pipe."""
    with subprocess.Popen(
        ["espalier", *command.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup),
    ) as process:
        try:
            assert process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.kill()


def stop(process, number=signal.SIGINT):
    process.send_signal(number)
    errors = process.communicate()[1]
    assert process.returncode == 128 + number, (process.returncode, errors)
    return errors


def interrupt(command):
    with running(command) as process:
        return stop(process)


def contents():
    return [Path(name).read_bytes() for name in FILES]


def steps(log="log"):
    return [line for line in Path(log).read_text().splitlines() if '"step"' in line]


def weight(file):
    return json.loads(run(f"predict m.esp one.jsonl --weights {file}").stdout)["weight"]


def forgotten_resume():
    """The earlier run's three files stay, and --resume takes up the run that is further."""
    run(f"{TRAIN} --lr 1e-6 --epochs 4000")
    os.chmod("w", 0o600)
    before = contents()
    assert "saved w.partial-1" in interrupt(f"{TRAIN} --lr 1e-6 {ENDLESS}")
    assert contents() == before
    assert Path("w.partial-1").stat().st_mode & 0o777 == 0o600
    assert "resuming w after" in run(f"{TRAIN} --lr 1e-6 --epochs 4001 --resume").stderr
    run("train m.esp d.jsonl --lr 1e-6 --epochs 4001 -o whole --log whole.log")
    assert Path("w").read_bytes() == Path("whole").read_bytes()
    assert steps() == steps("whole.log")


def several_stopped_runs():
    """Each keeps its own files, and goes on from them with its own flags."""
    run(f"{TRAIN} --lr 0.1")
    before = contents()
    for rate in "1e-5", "1e-6":
        interrupt(f"{TRAIN} --lr {rate} {ENDLESS}")
    assert contents() == before
    for number, rate in enumerate(["1e-5", "1e-6"], 1):
        flags = f"--lr {rate} --epochs 4000"
        assert f"resuming w.partial-{number}" in run(f"{TRAIN} {flags} --resume").stderr
        run(f"train m.esp d.jsonl {flags} -o whole --log whole.log")
        assert Path("w").read_bytes() == Path("whole").read_bytes()
        assert steps() == steps("whole.log")
    assert not [name for name in os.listdir() if "-" in name]


def signals():
    for number in signal.SIGHUP, signal.SIGTERM, signal.SIGXCPU:
        flags = f"-o {number.name} --checkpoint-every 1000000000 {ENDLESS}"
        with running(f"train m.esp d.jsonl {flags}") as process:
            stop(process, number)
        assert weight(number.name) > 0
    # Under nohup, a closed terminal does not stop the run.
    with running("train m.esp d.jsonl --epochs 4000", hangup=signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
        assert "epoch 4000" in process.communicate()[0]
        assert process.returncode == 0


def failed_writes():
    """A log that fills the disk, or results that nobody reads, end the run with a save."""
    rarely = f"--checkpoint-every 1000000000 {ENDLESS}"
    errors = run(
        f"train m.esp d.jsonl -o logged --log log {rarely}",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    ).stderr
    assert "cannot write the log" in errors and "saved logged" in errors, errors
    assert weight("logged") > 0
    with running(f"train m.esp d.jsonl -o piped {rarely}") as process:
        process.stdout.close()
        assert process.wait() == 1
    assert weight("piped") > 0


def divergence():
    """Each epoch takes w twice as far from 1, so the first is the best: w = 3."""
    flags = f"--keep-best loss --lr 3 --checkpoint-every 1000000000 {ENDLESS}"
    errors = run(f"train m.esp one.jsonl --dev one.jsonl -o w {flags}", status=1).stderr
    assert "saved w, with the weights of epoch 1" in errors, errors
    assert weight("w") == 3
    # A failed run does not replace the weights that it started from.
    run(f"train m.esp one.jsonl --dev one.jsonl --weights w -o w {flags}", status=1)
    assert (weight("w"), weight("w.partial-1")) == (3, -3)


def shared_outputs():
    os.symlink("w", "link")
    with running(f"{TRAIN} {ENDLESS}") as process:
        for other in "-o w", "-o link --resume", "--log log", "--plot plot", "--log w":
            assert "still going on" in run(f"train m.esp d.jsonl {other}", status=1).stderr
        assert "still going on" in run("build m.esp --emit tree -o w", status=1).stderr
        run("train m.esp d.jsonl -o other")
        process.kill()
        process.wait()
    run(TRAIN)


def refusals_before_training():
    Path("wide.esp").write_text("param w: real[100000] = zeros()\nloss(y: real) { sum(w) * y }\n")
    # The weights and the optimiser's state fit in 1.3 MB, but not with the best weights too.
    room = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_300_000,) * 2)}
    run("train wide.esp d.jsonl -o fits", **room)
    done = run("train wide.esp d.jsonl -o w --keep-best loss", status=1, **room)
    assert "w: error: " in done.stderr and not done.stdout, done

    Path("words.esp").write_text(
        "vocab Word\nparam w: real[Word] = zeros()\nloss(word: Word) { w[word] }\n"
    )
    with Path("words.jsonl").open("w") as file:
        file.writelines(f'{{"word": "{i}{"a" * 1_000_000}"}}\n' for i in range(105))
    done = run("train words.esp words.jsonl -o w", status=1)
    Path("words.jsonl").unlink()
    assert "raise a vocabulary's min_count" in done.stderr and not done.stdout, done


os.mkdir(sys.argv[1])
os.chdir(sys.argv[1])
Path("m.esp").write_text(MODEL)
Path("d.jsonl").write_text('{"y": 1}\n{"y": 2}\n{"y": 4}\n')
Path("one.jsonl").write_text('{"y": 1}\n')
globals()[sys.argv[1]]()
