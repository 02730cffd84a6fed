"""Prints COUNT random labelled trees for words.esp: phrases.py COUNT SEED."""

import random
import sys


def phrase(generator, leaves):
    if leaves == 1:
        word = generator.randrange(40)
        return word % 3, f"({word % 3} w{word})"
    split = generator.randrange(1, leaves)
    a, left = phrase(generator, split)
    b, right = phrase(generator, leaves - split)
    return max(a, b), f"({max(a, b)} {left} {right})"


if __name__ == "__main__":
    count, seed = map(int, sys.argv[1:])
    source = random.Random(seed)
    for _ in range(count):
        print(phrase(source, source.randrange(1, 12))[1])
