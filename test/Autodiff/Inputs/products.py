"""Compares the gradients of `prod` with products in exact arithmetic: FOLDER PRECISION."""

import json
import math
import random
import subprocess
import sys
from fractions import Fraction
from itertools import permutations
from pathlib import Path

folder, precision = Path(sys.argv[1]), sys.argv[2]
single = precision == "f32"
tolerance = 1e-5 if single else 1e-13
# BIG is in range, and its square is not.
BIG = 2.0 ** (80 if single else 640)
SIZE, WIDTH = 4, 260

# JSON has no infinity, so a factor goes in as x + 1 / by, and a gradient comes out as null.
FACTOR = "fn factor(x, by) { x + (1 - by) / by }\n"
TREE = "tree T { Node(x: real = 1, by: real = 1, skip: bool = false, items: [T]) }\n"
TENSORS = {
    "whole": "prod(v)",
    "matrix": "prod(reshape(v, [2, 2]))",
    "axis": "prod(reshape(v, [4, 1]), axis = 0)[0]",
    "keepdims": "prod(reshape(v, [1, 4]), axis = 1, keepdims = true)[0, 0]",
}
SETS = {
    "children": "prod(factor(k.x, k.by) for k in t.items)",
    "selected": "prod(factor(k.x, k.by) for k in children(t) if not k.skip)",
    "nodes": "prod(factor(n.x, n.by) for n in nodes(t) if n != t)",
    "siblings": "sum(prod(factor(s.x, s.by) for s in siblings(k))"
    " for k in t.items if index(k) == 0)",
    "vectors": f"prod(factor(k.x, k.by) + zeros({WIDTH}) for k in t.items)[7]",
}


def others(factors: list[float], place: int) -> float:
    rest = factors[:place] + factors[place + 1 :]
    if not all(map(math.isfinite, rest)):
        return math.inf
    exact = math.prod(map(Fraction, rest))
    if abs(exact) >= Fraction(BIG) ** 2 / 2**16:
        return math.inf
    return float(exact) if abs(exact) * Fraction(BIG) ** 2 > 2**16 else 0


def rows() -> list[list[float]]:
    found = [
        [2, -3, 5, 7],
        [0, -3, 5, 7],
        [0, 0, 5, 7],
        [1 / BIG, -3 / BIG, 5, 7],  # The product underflows.
        [BIG, -3 * BIG, 5, 7],
        [BIG, -3 * BIG, 5 / BIG, 7],  # In some orders it overflows, on the way.
        [BIG, 3 / BIG, -5 / BIG, 7],
        [0, BIG, -3, 7],
        [math.inf, -3, 5, 7],
        [-math.inf, -3, 5 / BIG, 7],
        [math.inf, 0, 5, 7],
        [math.inf, -math.inf, 5, 7],
    ]
    return [list(order) for row in found for order in sorted(set(permutations(row)))]


def fields(factor: float) -> dict[str, float]:
    # 1 / -0 is -inf.
    return {"x": factor, "by": 1} if math.isfinite(factor) else {"x": 1, "by": 1 / factor}


def check(name: str, model: str, factor_rows: list[list[float]], *flags: str) -> list[str]:
    def record(row: list[float]) -> object:
        members = [fields(factor) for factor in row]
        if name in TENSORS:
            return {key: [member[key] for member in members] for key in ("x", "by")}
        return {"items": members + [{"x": 0, "skip": True}] * (name == "selected")}

    (folder / "model.esp").write_text(FACTOR + model)
    (folder / "data.jsonl").write_text("".join(json.dumps(record(r)) + "\n" for r in factor_rows))
    command = ["espalier", "grad", "model.esp", "data.jsonl", "--json", "--wrt", "x", *flags]
    command += ["--precision", precision, "--reduce", "sum"]
    output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    wrong = []
    for row, gradient in zip(factor_rows, json.loads(output)["inputs"]["x"], strict=True):
        for place in range(len(row)):
            want, got = others(row, place), gradient[place + (name in SETS)]
            if not math.isclose(math.inf if got is None else got, want, rel_tol=tolerance):
                wrong.append(f"{name} {flags}: at {place} of {row[:8]}, {got} is not {want}")
    return wrong


folder.mkdir(exist_ok=True)
pairs = [[a, b] for a in (0, 3, 1 / BIG, BIG, math.inf) for b in (0, -5 / BIG, BIG)]
# Many ordinary factors, whose product is a little too small until the least is left out.
rng = random.Random(1)
many = [
    [2 ** -(60 if single else 500)]
    + [rng.choice((0.5, -0.5)) for _ in range(90 if single else 700)]
]
wrong = []
for flags in [], ["-O0"]:
    for name, body in TENSORS.items():
        model = f"loss(x: real[{SIZE}], by: real[{SIZE}]) {{\n let v = factor(x, by)\n {body}\n}}"
        wrong += check(name, model, rows(), *flags)
    for name, body in SETS.items():
        wrong += check(name, f"{TREE}loss(t: T) {{ {body} }}", rows() + pairs + many, *flags)
sys.exit("\n".join(wrong[:20]) or 0)
