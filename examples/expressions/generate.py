"""Prints random arithmetic expressions, with each operation labelled by its value modulo 10."""

import argparse
import operator
from random import Random

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def expression(random: Random, leaves: int) -> tuple[int, str]:
    """The value and the bracketed text of an expression over this many digits."""
    if leaves == 1:
        digit = random.randrange(10)
        return digit, f"(N {digit})"
    on_left = random.randrange(1, leaves)
    (a, left), (b, right) = expression(random, on_left), expression(random, leaves - on_left)
    sign = random.choice(list(OPERATIONS))
    value = OPERATIONS[sign](a, b) % 10
    return value, f"({value} {left} (OP {sign}) {right})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--leaves", type=int, nargs=2, default=[2, 10], metavar=("LEAST", "MOST"))
    args = parser.parse_args()
    if not 1 <= args.leaves[0] <= args.leaves[1]:
        parser.error("--leaves takes two positive numbers, the smaller first")
    random = Random(args.seed)
    for _ in range(args.count):
        print(expression(random, random.randint(*args.leaves))[1])


if __name__ == "__main__":
    main()
