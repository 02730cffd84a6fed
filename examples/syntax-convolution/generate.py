"""Prints small ESTree programs. One is `buggy` if a condition in it assigns: `if (a = 1)`."""

import argparse
import json
from random import Random

Node = dict[str, object]


def variable(random: Random) -> Node:
    return {"type": "Identifier", "name": random.choice("abc")}


def operation(random: Random, assigns: bool) -> Node:
    literal: Node = {"type": "Literal", "value": random.randrange(10)}
    return {
        "type": "AssignmentExpression" if assigns else "BinaryExpression",
        "operator": "=" if assigns else "==",
        "left": variable(random),
        "right": random.choice([literal, variable(random)]),
    }


def assignment(random: Random) -> Node:
    return {"type": "ExpressionStatement", "expression": operation(random, assigns=True)}


def conditional(random: Random, buggy: bool) -> Node:
    kind, key = random.choice([("IfStatement", "consequent"), ("WhileStatement", "body")])
    return {"type": kind, "test": operation(random, assigns=buggy), key: assignment(random)}


def program(random: Random, buggy: bool) -> Node:
    body = [conditional(random, buggy)]
    for _ in range(random.randrange(3)):
        body.append(assignment(random) if random.random() < 0.5 else conditional(random, False))
    random.shuffle(body)
    return {"type": "Program", "body": body}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = Random(args.seed)
    for _ in range(args.count):
        buggy = random.random() < 0.5
        print(json.dumps({"buggy": buggy, "program": program(random, buggy)}))


if __name__ == "__main__":
    main()
