"""Prints examples for lanes.esp: `alike.py SEED COUNT...` gives so many of each of some shapes."""

import json
import random
import sys

numbers = random.Random(int(sys.argv[1]))


def grow(shape, size, marked):
    """The generator `shape` decides all but the reals. `marked` is the share that have a mark."""
    parts = min(size - 1, shape.randint(1, 4))
    node = {"x": numbers.choice([0, 1, 1, -1]) * numbers.uniform(0.2, 1)}
    node |= {"word": f"w{shape.randrange(9)}", "kind": shape.randrange(3)}
    if numbers.random() < marked:
        node["mark"] = [numbers.gauss(0, 1) for _ in range(2)]
    return node | {"items": [grow(shape, (size - 1 + i) // parts, marked) for i in range(parts)]}


shapes = [shape for shape, count in enumerate(sys.argv[2:]) for _ in range(int(count))]
numbers.shuffle(shapes)
for shape in shapes:
    tree = grow(random.Random(shape), 1 + shape * 7 % 24, [0.6, 0.6, 0.999, 1][shape % 4])
    start = [numbers.gauss(0, 1) for _ in range(2)]
    print(json.dumps({"t": tree, "start": start, "label": numbers.randrange(3)}))
