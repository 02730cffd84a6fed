"""Prints a table of distinct random ListOps expressions and their answers."""

import argparse
import statistics
from collections.abc import Callable
from pathlib import Path
from random import Random

OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "MAX": max,
    "MIN": min,
    "MED": lambda values: int(statistics.median(values)),
    "SM": lambda values: sum(values) % 10,
}
MAX_NESTING = 19
MAX_OPERANDS = 5
NESTED_SHARE = 0.25  # Of the operands. It gives expressions about as long as the public ones.


def operand(random: Random, nesting: int) -> tuple[int, str]:
    if nesting < MAX_NESTING and random.random() < NESTED_SHARE:
        return application(random, nesting + 1)
    digit = random.randrange(10)
    return digit, str(digit)


def application(random: Random, nesting: int) -> tuple[int, str]:
    """The value and the text of an operator applied to random operands."""
    name = random.choice(list(OPERATORS))
    operands = [operand(random, nesting) for _ in range(random.randint(2, MAX_OPERANDS))]
    answer = OPERATORS[name]([value for value, _ in operands])
    return answer, f"({name} {' '.join(text for _, text in operands)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--exclude", type=Path, nargs="+", default=[], help="tables whose expressions to avoid"
    )
    args = parser.parse_args()
    try:
        rows = [row for path in args.exclude for row in path.read_text().splitlines()]
    except OSError as error:
        parser.error(str(error))
    seen = {row.partition("\t")[2] for row in rows}
    wanted = len(seen) + args.count
    random = Random(args.seed)
    print("answer\texpression")
    while len(seen) < wanted:
        answer, text = application(random, 1)
        if text not in seen:
            seen.add(text)
            print(f"{answer}\t{text}")


if __name__ == "__main__":
    main()
