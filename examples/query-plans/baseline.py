"""Prints the model's metrics for a power law of PostgreSQL's own estimate of a plan's cost."""

import argparse
import json
import math
import statistics
from pathlib import Path


def read(path: Path) -> tuple[list[float], list[float]]:
    """The logarithms of each plan's estimated cost and of its running time."""
    records = [json.loads(line.strip("[]")) for line in path.read_text("utf-8").splitlines()]
    costs = [math.log1p(record["Plan"]["Total Cost"]) for record in records]
    return costs, [math.log(record["Execution Time"]) for record in records]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a plan to a line")
    parser.add_argument("test", type=Path)
    args = parser.parse_args()
    try:
        slope, intercept = statistics.linear_regression(*read(args.train))
        costs, times = read(args.test)
        pearson = statistics.correlation(costs, times)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"expected several lines of EXPLAIN (ANALYZE, FORMAT JSON): {error}")
    errors = [abs(slope * cost + intercept - time) for cost, time in zip(costs, times, strict=True)]
    print(f"q_error {statistics.mean(map(math.exp, errors)):.4f}")
    print(f"log_error {statistics.mean(errors):.4f}")
    print(f"pearson {pearson:.4f}")


if __name__ == "__main__":
    main()
