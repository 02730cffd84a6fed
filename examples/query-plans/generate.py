"""Prints made-up query plans in the form of PostgreSQL's EXPLAIN (ANALYZE, FORMAT JSON).

A plan's cost counts rows alike, but its time depends on which operators handle them.
"""

import argparse
import json
from random import Random
from typing import Any

# Milliseconds for a thousand rows.
SCANS = {"Seq Scan": 0.1, "Index Scan": 2.0}
JOINS = {"Hash Join": 0.3, "Merge Join": 0.6, "Nested Loop": 8.0}


def plan(random: Random, tables: int) -> tuple[dict[str, Any], float]:
    """A plan that joins this many tables, and its time."""
    kind, rate = random.choice(list((SCANS if tables == 1 else JOINS).items()))
    if tables == 1:
        rows = round(10 ** random.uniform(2, 6))
        return {"Node Type": kind, "Total Cost": rows // 100, "Plan Rows": rows}, rate * rows / 1000
    on_left = random.randrange(1, tables)
    (left, left_ms), (right, right_ms) = plan(random, on_left), plan(random, tables - on_left)
    handled = left["Plan Rows"] + right["Plan Rows"]
    join = {
        "Node Type": kind,
        "Total Cost": left["Total Cost"] + right["Total Cost"] + handled // 100,
        "Plan Rows": round(handled * random.uniform(0.05, 0.8)),
        "Plans": [left, right],
    }
    return join, left_ms + right_ms + rate * handled / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = Random(args.seed)
    for _ in range(args.count):
        top, ms = plan(random, random.randint(1, 4))
        noisy = round(ms * random.lognormvariate(0, 0.1), 3)
        print(json.dumps({"Plan": top, "Execution Time": noisy}))


if __name__ == "__main__":
    main()
