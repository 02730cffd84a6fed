"""Prints the accuracy of giving the commonest training answer of the outermost operator."""

import argparse
from collections import Counter, defaultdict
from pathlib import Path


def read(path: Path) -> list[tuple[str, str]]:
    """The outermost operator and the answer of every expression."""
    rows = [line.split() for line in path.read_text("utf-8").splitlines()]
    if rows[:1] != [["answer", "expression"]] or len(rows) < 2:
        raise ValueError(f"{path} is not a table from generate.py or convert.py")
    return [(operator, answer) for answer, operator, *_ in filter(None, rows[1:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    args = parser.parse_args()
    try:
        train, test = read(args.train), read(args.test)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    answers: dict[str, Counter[str]] = defaultdict(Counter)
    for operator, answer in train:
        answers[operator][answer] += 1
    guesses = {operator: counts.most_common(1)[0][0] for operator, counts in answers.items()}
    right = sum(guesses.get(operator) == answer for operator, answer in test)
    print(f"accuracy {right / len(test):.4f}")


if __name__ == "__main__":
    main()
