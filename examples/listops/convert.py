"""Prints a public ListOps file as a table of n-ary trees.

The public files wrap `[MAX 2 9 ]` in the round brackets of a binary parse; it becomes `(MAX 2 9)`.
"""

import argparse
import re
import sys
from pathlib import Path

ROW = re.compile(r"(\d)\t((?:[()\]\d ]|\[(?:MAX|MIN|MED|SM))+)")


def convert(expression: str) -> str:
    tokens = " ".join(token for token in expression.split() if token not in ("(", ")"))
    return tokens.replace("[", "(").replace(" ]", ")")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="such as test_d20s.tsv")
    args = parser.parse_args()
    try:
        lines = args.file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        parser.error(str(error))
    rows = ["answer\texpression"]
    for number, line in enumerate(lines, 1):
        if row := ROW.fullmatch(line):
            rows.append(f"{row[1]}\t{convert(row[2])}")
        elif line.strip():
            sys.exit(
                f"{args.file}:{number}: error: expected a digit, a tab and an expression"
                f" such as '( ( ( [MAX 2 ) 9 ) ] )', found {line[:40]!r}"
            )
    print("\n".join(rows))


if __name__ == "__main__":
    main()
