"""Runs random programs on random trees, and reports any disagreement about their results.

For each seed, the loss of -O0 must be the interpreter's, the gradient of the tuned path must be
that of -O0, and `grad --check` must pass. One more comparison, chosen by the seed, varies the flags
or the command. Programs with no backward pass fuse differently, so `eval` and `predict` are held to
the interpreter as well. With --target, a device is held to the processor's -O0 instead. Seeds from
a million have larger tensors, and functions of weights in place of some weights. Those from
500,000 and from 1,500,000 have orders and recurrences. Those from 200,000 and from 1,200,000 have
masks, matrices and special functions. Those from 700,000 attend, and have lists of data. Those from
300,000 are narrow. Those from 850,000 and from 1,850,000 have large products with leaves that
repeat. Nine million more than a seed below a million adds a long axis, for tiles.
With --tangents, forward mode is held to the adjoints instead: see tangents.py.
"""

import argparse
import json
import math
import platform
import shlex
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random

from programs import make_case
from tangents import check_tangents
from tensors import nested

# Relative to the largest number in the same result.
TOLERANCE = {"f64": 1e-9, "f32": 1e-3, "differences": 1e-6}
SWITCHES = ["--no-split", "--no-hoist", "--no-defer", "--no-share", "--no-fuse"]
SWITCHES += ["--no-lanes", "--no-tile", "--no-merge", "--no-log-space"]


class Disagreement(Exception):
    pass


def leaves(value, path=""):
    """Each number or null of a JSON value, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {p: x for key, part in parts for p, x in leaves(part, f"{path}/{key}").items()}


def compare(want, got, source, precision="f64"):
    want, got = leaves(want), leaves(got)
    if want.keys() != got.keys():
        raise Disagreement(f"only one result has {min(want.keys() ^ got.keys())}")
    allowed = TOLERANCE[precision] * max([1, *(abs(x) for x in want.values() if x is not None)])
    for path, a in want.items():
        b = got[path]
        if a != b and (a is None or b is None or not abs(a - b) <= allowed):
            raise Disagreement(f"{path or 'the result'} is {b}, but {source} gives {a}")


def read_weights(path, names):
    blob = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", blob)[0]
    header, body = json.loads(blob[8:start]), memoryview(blob)[start:]
    return {name: list(body[slice(*header[name]["data_offsets"])].cast("d")) for name in names}


def runnable_cpus():
    """The instruction sets besides its own that this machine can run."""
    if platform.machine() != "x86_64":
        return ["generic"]
    has_avx2 = "avx2" in Path("/proc/cpuinfo").read_text().split()
    return ["x86-64", *["x86-64-v3"] * 2 * has_avx2]


class Trial:
    """The commands of one seed."""

    def __init__(self, seed, espalier, folder, target):
        self.case, self.random = make_case(seed), Random(f"flags {seed}")
        self.espalier, self.folder, self.commands = espalier, folder, []
        self.target = target
        self.case.write(folder)
        self.reduce = self.random.choice(["mean", "mean", "sum"])
        self.wrt = [f"--wrt={f}" for f in self.case.real_fields if self.random.random() < 0.15]

    def run(self, command, *flags, precision="f64", model="model.esp", weights="weights"):
        line = [self.espalier, command, model, "data.jsonl", f"--weights={weights}.safetensors"]
        line += ["--json", f"--precision={precision}", f"--reduce={self.reduce}", *flags]
        line += [f"--target={self.target}"] * ("-O0" not in flags)
        return self.execute(line)

    def execute(self, line):
        self.commands.append(shlex.join(line))
        try:
            done = subprocess.run(
                line, cwd=self.folder, capture_output=True, text=True, timeout=600
            )
        except subprocess.TimeoutExpired:
            raise Disagreement("the command does not end") from None
        if done.returncode:
            said = [text for text in done.stderr.splitlines() if text.strip()]
            first = next(
                (i for i, text in enumerate(said) if "error" in text), max(len(said) - 3, 0)
            )
            report = "\n  ".join(text[:200] for text in said[first : first + 3])
            raise Disagreement(f"exit status {done.returncode}: {report}")
        return done.stdout

    def grad(self, *flags, precision="f64"):
        result = json.loads(self.run("grad", *self.wrt, *flags, precision=precision))
        return {
            k: result[k] for k in ("loss", "gradients", "inputs", "contributions") if k in result
        }

    def schedule(self):
        batch, threads = self.random.choice([1, 2, 3, 32, 32]), self.random.choice([1, 1, 2, 3])
        return [f"--batch={batch}", f"--threads={threads}"]

    def interpret(self, entry):
        return [self.case.interpreter.entry(entry, example) for example in self.case.examples]

    def loss(self):
        return {"mean": statistics.fmean, "sum": math.fsum}[self.reduce](self.interpret("loss"))

    def check_forward(self):
        for command in self.eval, self.predict:
            cpu = [f"--cpu={self.random.choice(runnable_cpus())}"] * (self.random.random() < 0.5)
            command([*cpu, *self.schedule()], self.random.choice(["f32", "f64"]))

    def check_against_plain(self):
        plain = self.grad("-O0", "--threads=1")
        compare(self.loss(), plain["loss"], "the interpreter")
        if None in leaves(plain["gradients"]).values():
            raise Disagreement("a gradient is not finite")
        compare(plain, self.grad(*self.schedule()), "-O0")
        return plain

    def check_backward(self):
        plain = self.check_against_plain()
        if self.target == "cpu":
            self.run("grad", *self.wrt, "--check", "--threads=1")
            # Lanes take most small steps, which would leave the code for wide ones untested.
            compare(plain, self.grad("--no-lanes", *self.schedule()), "-O0")
        variants = [self.switch, self.switch, self.cpu, self.single, self.single]
        self.random.choice([*variants, self.by_node, self.train])(plain)

    def switch(self, plain):
        compare(plain, self.grad(self.random.choice(SWITCHES), *self.schedule()), "-O0")

    def cpu(self, plain):
        cpu, precision = self.random.choice(runnable_cpus()), self.random.choice(["f32", "f64"])
        compare(plain, self.grad(f"--cpu={cpu}", precision=precision), "-O0 in f64", precision)

    def single(self, plain):
        compare(plain, self.grad(*self.schedule(), precision="f32"), "-O0 in f64", "f32")

    def by_node(self, plain):
        result = self.grad("--by-node", *self.schedule())
        totals = {}
        for name, examples in result.pop("contributions").items():
            shares = [leaves(share) for example in examples for share in example]
            totals[name] = {path: math.fsum(s[path] for s in shares) for path in shares[0]}
        compare(plain, result, "-O0")
        compare({name: leaves(g) for name, g in plain["gradients"].items()}, totals, "-O0")

    def train(self, plain):
        """Dropout acts here, and its mask must not depend on the path or the threads."""
        results = []
        for name, flag in ("plain", "-O0"), ("tuned", f"--threads={self.random.randint(1, 3)}"):
            out = f"{name}.safetensors"
            self.run(
                "train", flag, "--optimizer=sgd", "--lr=0.01", "--batch=3", "--steps=3", "-o", out
            )
            results.append(read_weights(self.folder / out, self.case.weights))
        compare(*results, "-O0")

    def predict(self, flags, precision):
        lines = self.run("predict", *flags, precision=precision).splitlines()
        want = [[nested(value) for value in example] for example in self.interpret("each")]
        compare(want, [json.loads(line)["each"] for line in lines], "the interpreter", precision)

    def eval(self, flags, precision):
        got = json.loads(self.run("eval", *flags, precision=precision))
        compare(self.loss(), got["loss"], "the interpreter", precision)
        values = [value for example in self.interpret("typical") for value in example]
        typical = statistics.fmean(values) if values else None
        compare(typical, got["metrics"]["typical"], "the interpreter", precision)


def try_seed(kind, espalier, target, keep, mode, seed):
    """A report of what went wrong, or None."""
    with tempfile.TemporaryDirectory() as scratch:
        trial = kind(seed, espalier, Path(scratch), target)
        try:
            if mode == "tangents":
                check_tangents(trial, compare)
            elif mode == "brief":
                trial.check_against_plain()
            else:
                trial.check_forward()
            if not mode:
                trial.check_backward()
        except (Disagreement, json.JSONDecodeError) as fault:
            kept = shutil.copytree(scratch, keep / str(seed), dirs_exist_ok=True)
            (kept / "commands.sh").write_text("\n".join(trial.commands) + "\n")
            return f"seed {seed}: {fault}\n  cd {shlex.quote(str(kept))} && {trial.commands[-1]}"
    return None


def seed_range(text):
    start, colon, stop = text.partition(":")
    seeds = range(int(start), int(stop) if colon else int(start) + 1)
    if not seeds:
        raise ValueError
    return seeds


def main(kind=Trial, description=__doc__):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("seeds", type=seed_range, help="one seed, or START:STOP without STOP")
    parser.add_argument("--espalier", default="espalier", help="the tool; by default, on the PATH")
    parser.add_argument("--target", default="cpu")
    modes = {"forward": "run no backward pass", "tangents": "check forward mode"}
    modes["brief"] = "only hold the tuned gradient to that of -O0, in a third of the time"
    for mode, meaning in modes.items():
        parser.add_argument(
            f"--{mode}", dest="mode", action="store_const", const=mode, help=meaning
        )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--keep",
        type=Path,
        default=Path(tempfile.gettempdir(), "espalier-random"),
        help="the folder for the files of the seeds that fail",
    )
    parser.add_argument(
        "--most-bytes",
        type=int,
        help="pass over longer programs, a few of which take a minute to compile",
    )
    parser.add_argument("--print", action="store_true", help="only print the programs")
    args = parser.parse_args()
    if args.print:
        print(*(make_case(seed).source for seed in args.seeds), sep="\n")
        return 0
    if not (espalier := shutil.which(args.espalier)):
        parser.error(f"cannot find '{args.espalier}'; give its path with --espalier")
    if args.most_bytes:
        args.seeds = [s for s in args.seeds if len(make_case(s).source) <= args.most_bytes]
    espalier = str(Path(espalier).resolve())
    attempt = partial(try_seed, kind, espalier, args.target, args.keep.resolve(), args.mode)
    failed = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        for report in filter(None, pool.map(attempt, args.seeds)):
            failed += 1
            print(report, flush=True)
    print(f"{len(args.seeds) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
