"""Prints the accuracy of giving each word its commonest tag in the training data.

A word that is not there gets the commonest tag of its relation, which the model sees too.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path


def read(path: Path) -> list[tuple[str, str, str]]:
    """The lowercase form, the relation and the tag of every word."""
    rows = (line.split("\t") for line in path.read_text("utf-8").split("\n"))
    words = [(r[1].lower(), r[7], r[3]) for r in rows if len(r) == 10 and r[0].isdigit()]
    if not words:
        raise ValueError(f"{path} has no CoNLL-U words")
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    args = parser.parse_args()
    try:
        train, test = read(args.train), read(args.test)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    by_form: dict[str, Counter[str]] = defaultdict(Counter)
    by_relation: dict[str, Counter[str]] = defaultdict(Counter)
    for form, relation, tag in train:
        by_form[form][tag] += 1
        by_relation[relation][tag] += 1
    overall = Counter(tag for _, _, tag in train)
    right = sum(
        (by_form[form] or by_relation[relation] or overall).most_common(1)[0][0] == tag
        for form, relation, tag in test
    )
    print(f"accuracy {right / len(test):.4f}")


if __name__ == "__main__":
    main()
