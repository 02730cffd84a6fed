"""Prints poses of a two-armed planar robot: biased joint readings, and a marker on each hand."""

import argparse
import cmath
import json
from dataclasses import dataclass
from random import Random


@dataclass
class Bone:
    name: str
    length: float
    offset: float
    bones: list["Bone"]


ROBOT = Bone(
    "trunk",
    1.5,
    0.1,
    [
        Bone("left arm", 0.9, -0.2, [Bone("left hand", 0.6, 0.15, [])]),
        Bone("right arm", 1.1, 0.05, [Bone("right hand", 0.5, -0.1, [])]),
    ],
)


def joint(random: Random, bone: Bone, start: complex, heading: float) -> dict[str, object]:
    angle = random.uniform(-1.5, 1.5)
    end = start + cmath.rect(bone.length, heading + angle)
    record: dict[str, object] = {"name": bone.name, "angle": round(angle + bone.offset, 3)}
    if bone.bones:
        record["joints"] = [joint(random, child, end, heading + angle) for child in bone.bones]
    else:
        record["marker"] = [round(end.real, 3), round(end.imag, 3)]
    return record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = Random(args.seed)
    for _ in range(args.count):
        x, y = random.randint(-2, 2), random.randint(-2, 2)
        print(json.dumps({"origin": [x, y], "body": joint(random, ROBOT, complex(x, y), 0)}))


if __name__ == "__main__":
    main()
