"""Checks that `espalier grad` gives the same numbers on the tuned path as at -O0.

    agree.py MODEL DATA [FLAGS...] [--also="FLAGS"]... [--expect JSON] [--spreads] [--forward]

Every number must be finite, and no gradient may be all zero unless it is expected to be.
"""

import argparse
import json
import math
import subprocess
import sys


def numbers(value, path=""):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers(part, f"{path}/{key}")
    else:
        yield path, value


def results(flags, forward):
    command = ["espalier", "eval" if forward else "grad", "--json", *flags]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    if forward:
        return {"loss": result["loss"]}
    return {"loss": result.pop("loss"), **result.pop("gradients"), **result}


def compare(want, got, tolerance, what):
    for name in want:
        pairs = list(zip(numbers(want[name], name), numbers(got[name], name), strict=True))
        slack = tolerance * max(abs(a or 0) for (_, a), _ in pairs)
        for (path, a), (_, b) in pairs:
            if a is None and b is None and name == "inputs":
                continue  # The node has no such field.
            if a is None or b is None or not math.isclose(a, b, rel_tol=0, abs_tol=slack):
                sys.exit(f"{what}: {path} is {b}, not {a}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--also", action="append", default=[], help="flags of a further run")
    parser.add_argument("--expect", type=json.loads, default={}, help="the loss and gradients")
    parser.add_argument("--spreads", action="store_true", help="3 threads share the one example")
    parser.add_argument("--forward", action="store_true", help="only the loss, by `eval`")
    args, flags = parser.parse_known_args()
    tolerance = 1e-10 if "f64" in flags else 2e-4

    plain = results([*flags, "-O0", "--threads", "1"], args.forward)
    compare(args.expect, plain, tolerance, "-O0")
    for name, value in plain.items():
        if name not in args.expect and not any(x for _, x in numbers(value)):
            sys.exit(f"{name} is zero or not finite, so it tests nothing")

    runs = {}
    # Lanes take most small models, which would leave the code for wide ones untested.
    by_row = ["--threads 1 --no-lanes"] * ("--target" not in flags)
    for more in ["--threads 1", *by_row, *args.also, *["--threads 3"] * args.spreads]:
        runs[more] = results([*flags, *more.split()], args.forward)
        compare(plain, runs[more], tolerance, more)
    # Each thread sums its own rows' gradient, which shows in the last bits.
    if args.spreads and runs["--threads 1"] == runs["--threads 3"]:
        sys.exit("three threads round exactly as one does, so they shared no rows")


if __name__ == "__main__":
    main()
