"""The six models of the benchmarks, and the samples of their data that every contestant reads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

HERE = Path(__file__).resolve().parent


class Failure(Exception):
    """A figure could not be measured."""


@dataclass(frozen=True)
class Workload:
    name: str
    source: str  # A pattern under --data.
    suffix: str  # Of the sample. A folder has none.
    epochs: int  # More where an epoch is too short to time.
    alignment: str = ""  # A FASTA file. Such a model has its gradient timed, with no optimiser.

    @property
    def model(self) -> Path:
        return HERE / "models" / f"{self.name}.esp"


TREELSTM = Workload("treelstm", "sst/train.txt", ".txt", 3)  # The hand-tuned program runs three.
TAGGER = Workload("tagger", "ud-ewt/en_ewt-ud-dev.conllu", ".conllu", 5)
OTHERS = [
    Workload("childsum", "sick/parsed/train", "", 3),
    Workload("rntn", "sst/train.txt", ".txt", 3),
    TAGGER,
    Workload("plans", "pg-plans-*/*.json*", ".jsonl", 15),
    Workload("phylo", "phylo-bito/DS1.10.nwk", ".nwk", 100, "phylo-bito/DS1.fasta"),
]


def find(data: Path | None, pattern: str) -> list[Path]:
    if data is None:
        raise Failure(f"this needs --data, a folder that holds {pattern}")
    if paths := sorted(data.glob(pattern)):
        return paths
    raise Failure(f"{data} has no {pattern}; {HERE / 'README.md'} says where to get it")


def thin(sources: list[Path], target: Path, limit: int) -> None:
    """Writes at most `limit` examples, evenly spaced, since files are often sorted."""
    end = "\n\n" if target.suffix == ".conllu" else "\n"
    examples = [e for path in sources for e in path.read_text("utf-8").strip().split(end)]
    if target.suffix == ".jsonl":  # PostgreSQL wraps a plan in an array.
        examples = [example.strip("[]") for example in examples]
    count = min(limit, len(examples))
    chosen = (examples[i * len(examples) // count] for i in range(count))
    target.write_text("".join(example + end for example in chosen), "utf-8")


def write_sample(workload: Workload, data: Path | None, target: Path, limit: int) -> None:
    sources = find(data, workload.source)
    if workload.suffix:
        thin(sources, target, limit)
        return
    target.mkdir(exist_ok=True)
    for path in sources[0].iterdir():
        thin([path], target / path.name, limit)


def words_by_first_use(sst: Path) -> list[str]:
    return list(dict.fromkeys(re.findall(r" ([^ ()]+)\)", sst.read_text("utf-8"))))


SHAPES = ["trees", "depth", "width"]


def grow(shape: str, count: int) -> Iterator[str]:
    """The pieces of a file of S-expressions: so many small trees, levels or children."""
    random = Random(0)
    words = (f"w{random.randrange(1000)}" for _ in range(count))
    if shape == "trees":
        yield from (f"({w} (a {w} b) c (d e ({w} f) g))\n" for w in words)
    elif shape == "depth":
        leaf = next(words)
        yield from (f"({word} " for word in words)
        yield leaf + ")" * (count - 1) + "\n"
    else:
        yield "(" + next(words)
        yield from (f" {word}" for word in words)
        yield ")\n"
