"""Prints seeded random trees as JSON Lines: a node has `x`, `word`, `kind` and `items`."""

import argparse
import json
import random


def grow(rng, size, share, done):
    if size == 1 and done and rng.random() < share:
        return {"$ref": rng.choice(done)}
    node = {"x": rng.uniform(-1, 1), "word": f"w{rng.randrange(200)}", "kind": rng.randrange(3)}
    parts = min(size - 1, rng.randint(2, 4))
    sizes = [(size - 1 + part) // parts for part in range(parts)]
    node["items"] = [grow(rng, part, share, done) for part in sizes]
    if share:
        node["$id"] = f"n{len(done)}"
        done.append(node["$id"])
    return node


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=int)
    parser.add_argument("nodes", type=int, help="in each")
    parser.add_argument("--share", type=float, default=0, help="how often a leaf is a subtree")
    args = parser.parse_args()
    rng = random.Random(1)
    for _ in range(args.examples):
        print(json.dumps(grow(rng, args.nodes, args.share, [])))


if __name__ == "__main__":
    main()
