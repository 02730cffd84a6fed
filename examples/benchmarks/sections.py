"""What each section of the benchmarks measures. Contestants take turns, to share any noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cliffs import CLIFFS, Race
from contestants import Contestants, Task, require_same_loss, run
from large_models import LARGE
from workloads import HERE, OTHERS, SHAPES, TAGGER, TREELSTM, Workload, find, grow

Samples = dict[str, list[float]]  # A measure's value in each round.
Cases = Iterator[tuple[str, Callable[[], Samples]]]

ESPALIER, HAND_TUNED, PYTORCH = "Espalier", "Hand-tuned C++", "PyTorch"
RIVAL = "Rival"
TWO_THREADS, GIGAFLOPS = "Espalier, 2 threads", "GFLOP/s"
SWITCHES = ["--no-split", "--no-hoist", "--no-defer", "--no-share", "--no-fuse"]
SWITCHES += ["--no-lanes", "--no-tile"]
AVX2 = "--cpu x86-64-v3"
BATCH = 25


def cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def in_turns(rounds: int, measures: dict[str, Callable[[], float]]) -> Samples:
    values = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: [value[name] for value in values] for name in measures}


@dataclass
class Sections:
    """Each public method yields a section's cases: a name, and the function that measures it."""

    field: Contestants
    rounds: int
    examples: int
    nodes: int

    def _task(self, workload: Workload, slow: bool = False) -> Task:
        return self.field.task(workload, max(1, self.examples // 4) if slow else self.examples)

    def _with_pytorch(
        self, task: Task, verb: str, batch: int, threads: int
    ) -> dict[str, Callable[[], float]]:
        measures = {ESPALIER: self.field.espalier_rate}
        if self.field.python and (batch == BATCH or verb == "predict"):
            measures[PYTORCH] = self.field.pytorch_rate
        return {name: partial(f, task, verb, batch, threads) for name, f in measures.items()}

    def peak(self) -> Cases:
        yield "f32", lambda: {GIGAFLOPS: [float(run(self.field.native("peak")).stdout)]}

    def training(self) -> Cases:
        def measure(batch: int, threads: int) -> Samples:
            self.field.check_hand_tuned()
            task = self._task(TREELSTM, slow=batch == 1)
            tuned = partial(self.field.hand_tuned_rate, task, batch, threads)
            others = self._with_pytorch(task, "train", batch, threads)
            return in_turns(self.rounds, {HAND_TUNED: tuned, **others})

        for batch in (BATCH, 1, 256):
            yield f"batch {batch}, 1 thread", partial(measure, batch, 1)
            yield f"batch {batch}, 2 threads", partial(measure, batch, 2)

    def prediction(self) -> Cases:
        def measure(batch: int) -> Samples:
            task = self._task(TREELSTM, slow=batch == 1)
            return in_turns(self.rounds, self._with_pytorch(task, "predict", batch, 1))

        for batch in (BATCH, 1):
            yield f"batch {batch}", partial(measure, batch)

    def models(self) -> Cases:
        def measure(workload: Workload) -> Samples:
            task = self._task(workload)
            measures = self._with_pytorch(task, "train", BATCH, 1)
            measures[TWO_THREADS] = partial(self.field.espalier_rate, task, "train", BATCH, 2)
            if workload is TREELSTM:  # The training section has its peers.
                measures.pop(PYTORCH, None)
            profiled = self.field.espalier_run(task, "train", BATCH, 1, "--profile")
            return {**in_turns(self.rounds, measures), GIGAFLOPS: [profiled.gigaflops()]}

        for workload in (TREELSTM, *OTHERS):
            yield workload.name, partial(measure, workload)

    def cliffs(self) -> Cases:
        def measure(name: str) -> Samples:
            race = Race(self.field, name)
            ours, theirs = zip(*(race.turn() for _ in range(self.rounds)), strict=True)
            return {ESPALIER: list(ours), RIVAL: list(theirs)}

        for name, cliff in CLIFFS.items():
            if self.field.python or cliff.rival.suffix != ".py":
                yield name, partial(measure, name)

    def transformations(self) -> Cases:
        def measure(workload: Workload) -> Samples:
            task, losses = self._task(workload, slow=True), []

            def rate(*flags: str) -> float:
                done = self.field.espalier_run(task, "train", BATCH, 1, *flags)
                losses.append(done.lines()[0]["loss"])
                require_same_loss(" ".join(flags), losses[-1], losses[0], 1e-2)
                return self.field.rate(task, done)

            variants = SWITCHES + [AVX2] * ("avx512f" in cpu_info())
            measures = {flags: partial(rate, *flags.split()) for flags in variants}
            return in_turns(max(1, self.rounds // 2), {ESPALIER: rate, **measures})

        for workload in (TREELSTM, *OTHERS):
            yield workload.name, partial(measure, workload)

    def compiling(self) -> Cases:
        def measure(folder: Path) -> Samples:
            samples = sorted(folder.glob("sample*"))
            data = [f"--attach={p}" if p.suffix == ".fasta" else p for p in samples]
            command = ["train", folder / "model.esp", "--steps", 1, *data]

            def seconds(cached: bool) -> float:
                return self.field.espalier(*command, cached=cached).seconds

            if not samples:  # Its trees come from a program.
                command = ["build", folder / "model.esp", "--emit=asm"]
            cold = in_turns(max(1, self.rounds // 2), {"cold": partial(seconds, False)})
            if not samples:
                return cold
            seconds(cached=True)
            return cold | in_turns(self.rounds, {"cached": partial(seconds, True)})

        def measure_large(source: Callable[[int], str], size: int) -> Samples:
            def seconds(text: str, record: str, suffix: str) -> float:
                model, data = self.field.scratch / "large.esp", self.field.scratch / f"one{suffix}"
                model.write_text(text)
                data.write_text(record)
                flags = ["--steps=1", "--threads=1"]
                return self.field.espalier("train", model, data, *flags, cached=False).seconds

            program = '{"program": {"type": "K0", "parts": [{"type": "K1"}]}, "buggy": true}'
            phrase = "(4 (3 good) (2 film))"
            measures: dict[str, Callable[[], float]] = {
                "cold": partial(seconds, source(size), program, ".jsonl"),
                "treelstm": partial(seconds, TREELSTM.model.read_text(), phrase, ".txt"),
                "twice": partial(seconds, source(2 * size), program, ".jsonl"),
            }
            return in_turns(self.rounds, measures)

        for model in sorted(HERE.parent.glob("*/model.esp")):
            yield model.parent.name, partial(measure, model.parent)
        for name, (source, size) in LARGE.items():
            yield f"{size} {name}", partial(measure_large, source, size)

    def reading(self) -> Cases:
        def measure(workload: Workload) -> Samples:
            (path,) = find(self.field.data, workload.source)

            def rate() -> float:
                done = self.field.espalier(
                    "check", workload.model, path, "--threads=1", "--profile"
                )
                return path.stat().st_size / 1e6 / max(done.phases()["reading the data"], 1e-3)

            return in_turns(self.rounds, {"MB/s": rate})

        yield "brackets", partial(measure, TREELSTM)
        yield "CoNLL-U", partial(measure, TAGGER)

    def growth(self) -> Cases:
        def measure(shape: str) -> Samples:
            sizes = {"start-up": 10, "small": self.nodes // 10, "large": self.nodes}
            for name, nodes in sizes.items():
                with (self.field.scratch / name).open("w") as file:
                    file.writelines(grow(shape, nodes))
            command = ["train", HERE / "models" / "growth.esp", "--format=sexp", "--epochs=1"]
            self.field.espalier(*command, self.field.scratch / "start-up")  # Fills the cache.
            samples: Samples = {}
            for name in list(sizes) * self.rounds:
                arguments = [*command, self.field.scratch / name, "--threads=1"]
                runs = (self.field.espalier(*arguments) for _ in range(3))
                done = min(runs, key=lambda process: process.seconds)
                samples.setdefault(f"{name} seconds", []).append(done.seconds)
                samples.setdefault(f"{name} MB", []).append(done.megabytes)
            return samples

        for shape in SHAPES:
            yield shape, partial(measure, shape)
