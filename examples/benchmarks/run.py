#!/usr/bin/env python3
"""Runs Espalier and its peers in turns, prints the tables, and saves the results and a chart."""

import argparse
import json
import platform
import re
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from chart import chart
from contestants import Contestants
from report import TABLES, Results, markdown
from sections import Sections, cpu_info
from workloads import HERE, Failure


def positive(text: str) -> int:
    if not text.isdigit() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, found '{text}'")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=f"by default all: {', '.join(TABLES)}")
    add("--only", default="*", metavar="PATTERN", help="the cases to run, such as 'narrow-*'")
    add("--data", type=Path, help="the folder of the data sets; see README.md")
    add("--python", type=Path, help="an interpreter with PyTorch; without it, PyTorch is left out")
    add("--espalier", type=Path, default=HERE.parents[1] / "build" / "bin" / "espalier")
    add("--cxx", default="clang++-22", help="the Clang for the C++ programs (%(default)s)")
    add("--rounds", type=positive, default=3, help="turns for each contestant (%(default)s)")
    add("--examples", type=positive, default=1024, help="the most of a data set (%(default)s)")
    add("--nodes", type=positive, default=10**6, help="the larger size in growth (%(default)s)")
    add("-o", "--output", type=Path, default=Path("results.json"), help="the chart goes beside it")
    add("--render", type=Path, metavar="RESULTS.json", help="report on these, and measure nothing")
    args = parser.parse_args()
    for name in args.sections:
        if name not in TABLES:
            parser.error(f"there is no section '{name}'; choose from {', '.join(TABLES)}")
    if args.nodes < 100:
        parser.error("--nodes must be at least 100")
    return args


def describe_machine() -> str:
    info = cpu_info()
    name = re.search(r"model name\s*: (.*)", info)
    vectors = ", AVX-512" if "avx512f" in info else ", AVX2" if "avx2" in info else ""
    return (name[1] if name else platform.machine()) + vectors


def measure(args: argparse.Namespace, scratch: Path) -> Results:
    """Saves after every case, and goes on after one that fails."""
    options = {name: getattr(args, name) for name in ("rounds", "examples", "nodes")}
    field = Contestants(args.espalier, args.python, args.cxx, args.data, scratch)
    sections = Sections(field, **options)
    results: Results = {"machine": describe_machine(), "options": options}
    results |= {"sections": {}, "failures": []}
    start = time.perf_counter()
    for name in dict.fromkeys(args.sections or TABLES):
        for case, measure_case in getattr(sections, name)():
            if not fnmatch(case, args.only):
                continue
            print(f"{time.perf_counter() - start:4.0f} s  {name}: {case}", file=sys.stderr)
            try:
                samples = measure_case()
                results["sections"].setdefault(name, {})[case] = samples
            except Failure as failure:
                print(f"error: {failure}", file=sys.stderr)
                results["failures"].append(f"{name}, {case}: {str(failure).splitlines()[0]}")
            args.output.write_text(json.dumps(results, indent=1) + "\n")
    return results


def main() -> int:
    args = parse_arguments()
    try:
        if args.render:
            results = json.loads(args.render.read_text())
        else:
            with tempfile.TemporaryDirectory() as scratch:
                results = measure(args, Path(scratch))
        print(markdown(results), end="")
        if drawing := chart(results):
            (args.render or args.output).with_suffix(".svg").write_text(drawing)
    except (OSError, json.JSONDecodeError) as error:
        sys.exit(f"error: {error}")
    return 1 if results["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
