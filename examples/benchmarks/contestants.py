"""Runs Espalier and its peers once each, and checks that they compute the same loss."""

import json
import math
import os
import re
import shlex
import statistics
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import HERE, TREELSTM, Failure, Workload, find, words_by_first_use, write_sample

# The rows of --profile that are not a part of each step.
START_UP = ("reading the data", "setting the weights", "compiling")
PROFILE_ROW = re.compile(r"^ *([\d.]+) +[\d.]+% +([\d.]+)?  (\S.*)$", re.M)


@dataclass
class Run:
    """A process that has ended well."""

    stdout: str
    stderr: str
    seconds: float
    megabytes: float

    def lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.splitlines()]

    def median_rate(self) -> float:
        return float(statistics.median(line["examples_per_second"] for line in self.lines()))

    def phases(self) -> dict[str, float]:
        table = self.stderr.partition("summed over threads")[0]
        return {name: float(seconds) for seconds, _, name in PROFILE_ROW.findall(table)}

    def working_seconds(self) -> float:
        seconds = sum(s for name, s in self.phases().items() if not name.startswith(START_UP))
        if not seconds:
            raise Failure("the run was too short to time; raise --examples")
        return seconds

    def gigaflops(self) -> float:
        """The rate of the matrix products, over all the working time, the optimiser's too."""
        seconds, rate, _ = next(r for r in PROFILE_ROW.findall(self.stderr) if r[2] == "all steps")
        return float(seconds) * float(rate or 0) / self.working_seconds()


def run(*command: object, cache: object = "") -> Run:
    words = [str(word) for word in command]
    # A pinned OpenBLAS core type would hold PyTorch back.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment["ESPALIER_CACHE_DIR"] = str(cache)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(words, stdout=out, stderr=err, env=environment)
        except OSError as error:
            raise Failure(f"cannot run {words[0]}: {error.strerror}") from None
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise Failure(f"status {process.returncode} from {shlex.join(words)}\n{err.read()}")
        return Run(out.read(), err.read(), seconds, usage.ru_maxrss / 1024)


def require_same_loss(who: str, theirs: float, ours: float, tolerance: float) -> None:
    if not math.isclose(theirs, ours, rel_tol=tolerance):
        raise Failure(f"the loss is {theirs} from {who}, but {ours} from Espalier")


@dataclass
class Task:
    """A model with its sample, the weights to start from, and Espalier's loss under them."""

    workload: Workload
    data: Path
    alignment: Path | None
    weights: Path
    examples: int = 0
    loss: float = math.nan

    def arguments(self, copies: int = 1) -> list[object]:
        attach = ["--attach", self.alignment] if self.alignment else []
        return [self.workload.model, *[self.data] * copies, *attach]


def tree_lstm_weights(raw: bytes, words: list[str]) -> bytes:
    """The hand-tuned program's initial weights, as a safetensors file."""
    e, h = 300, 150
    shapes = {"embedding": [1 + len(words), e], "W": [3 * h, e], "U": [5 * h, 2 * h], "Y": [5, h]}
    shapes |= {"bw": [3 * h], "bu": [5 * h], "by": [5]}
    header: dict[str, Any] = {"__metadata__": {"vocab.Word": json.dumps(["<unk>", *words])}}
    end = 0
    for name, shape in shapes.items():
        start, end = end, end + 4 * math.prod(shape)
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    # The unknown word's row and the biases are zero.
    return struct.pack("<Q", len(text)) + text + (bytes(4 * e) + raw).ljust(end, b"\0")


class Contestants:
    def __init__(
        self, espalier: Path, python: Path | None, cxx: str, data: Path | None, scratch: Path
    ) -> None:
        self.tool, self.python, self.cxx = espalier, python, cxx
        self.data, self.scratch = data, scratch
        self.tasks: dict[str, Task] = {}

    def espalier(self, *arguments: object, cached: bool = True) -> Run:
        cache = self.scratch / "cache" if cached else ""
        return run(self.tool, *arguments, "--json", "--quiet", cache=cache)

    def native(self, name: str, *flags: str) -> Path:
        program = self.scratch / "".join([name, *flags])
        if not program.exists():
            common = ["-std=c++20", "-O3", "-w", "-march=native", "-fno-math-errno"]
            run(self.cxx, *common, *flags, HERE / "native" / f"{name}.cpp", "-o", program)
        return program

    def task(self, workload: Workload, limit: int) -> Task:
        name = f"{workload.name}-{limit}"
        if name not in self.tasks:
            data = self.scratch / (name + workload.suffix)
            write_sample(workload, self.data, data, limit)
            alignment = find(self.data, workload.alignment)[0] if workload.alignment else None
            task = Task(workload, data, alignment, self.scratch / f"{name}.safetensors")
            # A few steps, so that no parameter is left at zero, where it would hide a difference.
            self.espalier("train", *task.arguments(), "--steps", 3, "-o", task.weights)
            (line,) = self.espalier("eval", *task.arguments(), "--weights", task.weights).lines()
            task.examples, task.loss = line["examples"], line["loss"]
            self.tasks[name] = task
        return self.tasks[name]

    def espalier_run(self, task: Task, verb: str, batch: int, threads: int, *flags: str) -> Run:
        """Goes over the sample as many times as the peers do."""
        epochs = task.workload.epochs
        if verb == "train" and not task.alignment:
            command = ["train", *task.arguments(), "--epochs", epochs]
        elif verb == "train":
            command = ["grad", *task.arguments(epochs), "--wrt", "length", "--profile"]
        else:
            command = [verb, *task.arguments(epochs), "--profile"]
        sizes = ["--batch", batch, "--threads", threads]
        return self.espalier(*command, "--weights", task.weights, *sizes, *flags)

    @staticmethod
    def rate(task: Task, done: Run) -> float:
        if "examples_per_second" in done.stdout:
            return done.median_rate()
        return task.examples * task.workload.epochs / done.working_seconds()

    def espalier_rate(self, task: Task, verb: str, batch: int, threads: int) -> float:
        return self.rate(task, self.espalier_run(task, verb, batch, threads))

    def pytorch_rate(self, task: Task, verb: str, batch: int, threads: int) -> float:
        data = [task.data, task.alignment] if task.alignment else [task.data]
        done = run(
            *[self.python, HERE / "pytorch" / "main.py", task.workload.name, *data],
            *["--weights", task.weights, "--epochs", task.workload.epochs],
            *["--batch", batch, "--threads", threads, *["--predict"] * (verb == "predict")],
        )
        require_same_loss("PyTorch", done.lines()[0]["loss"], task.loss, 1e-4)
        return done.median_rate()

    def hand_tuned(self, data: Path, *arguments: object) -> Run:
        return run(self.native("treelstm", "-fopenmp"), data, *arguments)

    def hand_tuned_rate(self, task: Task, batch: int, threads: int) -> float:
        return self.hand_tuned(task.data, batch, threads).median_rate()

    def check_hand_tuned(self) -> None:
        """Takes three steps on one batch from its weights, so the gradients must agree too."""
        batch = 64
        data, raw, weights = (self.scratch / f"check.{x}" for x in ("txt", "raw", "safetensors"))
        write_sample(TREELSTM, self.data, data, batch)
        theirs = self.hand_tuned(data, batch, 1, raw)
        weights.write_bytes(tree_lstm_weights(raw.read_bytes(), words_by_first_use(data)))
        flags = ["--weights", weights, "--batch", batch, "--epochs", TREELSTM.epochs]
        ours = self.espalier("train", TREELSTM.model, data, *flags)
        # Its AdaGrad takes square roots to 12 bits.
        for a, b, tolerance in zip(theirs.lines(), ours.lines(), [1e-4, 5e-3, 5e-3], strict=True):
            require_same_loss("the hand-tuned program", a["loss"], b["loss"], tolerance)
