"""Prints seeded trees as JSON Lines, whose leaves have some numbers for each of many sites.

sites.py SITES EXAMPLES NODES [STATES]
"""

import json
import random
import sys

sites, examples, nodes, states = [*map(int, sys.argv[1:]), 4][:4]
rng = random.Random(1)


def grow(size, leaves):
    node = {"x": rng.uniform(0.1, 1), "word": f"w{rng.randrange(3)}"}
    if size == 1:
        if leaves and rng.random() < 0.2:
            return {"$ref": rng.choice(leaves)}
        leaves.append(f"n{len(leaves)}")
        # Zeros in a few tiles send only those down the slow path of a product's adjoint.
        rows = [[rng.randint(int(s % 200 != 7), 3) for _ in range(states)] for s in range(sites)]
        return node | {"$id": leaves[-1], "seen": rows}
    parts = min(size - 1, rng.randint(2, 3))
    return node | {"items": [grow((size - 1 + i) // parts, leaves) for i in range(parts)]}


for _ in range(examples):
    counts = [rng.randint(1, 3) for _ in range(sites)]
    scales = [1e-12 if site < sites / 2 else 1 for site in range(sites)]
    print(json.dumps({"t": grow(nodes, []), "counts": counts, "scales": scales}))
