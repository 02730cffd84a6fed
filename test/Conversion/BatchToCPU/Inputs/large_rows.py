"""Prints seeded trees for large-rows.esp as JSON Lines: LENGTH EXAMPLES."""

import itertools
import json
import random
import sys

length, examples = map(int, sys.argv[1:])
rng = random.Random(2)
names = (f"n{number}" for number in itertools.count())
SHAPES = {"tall": [length, 4], "wide": [3, length], "flat": [3 * length], "deep": [2, length, 2]}


def tensor(shape):
    return [tensor(shape[1:]) for _ in range(shape[0])] if shape else rng.randint(-9, 9) / 10


def grow(depth):
    if depth == 0:
        if rng.random() < 0.2:
            return {"kind": "bare"}
        return {"kind": "tip", **{name: tensor(shape) for name, shape in SHAPES.items()}}
    node = {"x": rng.uniform(-1, 1)}
    if rng.random() < 0.25:
        return {**node, "kind": "many", "items": [grow(rng.randrange(depth)) for _ in range(3)]}
    left = {**grow(depth - 1), "$id": next(names)}
    right = {"$ref": left["$id"]} if rng.random() < 0.3 else grow(rng.randrange(depth))
    return {**node, "kind": "pair", "left": left, "right": right}


for _ in range(examples):
    print(json.dumps(grow(5)))
