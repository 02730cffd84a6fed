"""Compares long sums in f32 with those in f64. Equal terms all round the same way."""

import argparse
import json
import math
import subprocess
from pathlib import Path

MODEL = """
const H = 17
vocab Word
tree T { Node(x: real = 0.7, word: Word, kind: class[20] = 3, items: [T]) }
param bias: real[H] = uniform(0.1, 0.2)
param gain: real = 0.3
param W: real[H, H] = uniform(0, 0.1)
param byKind: real[20, H] = uniform(0.1, 0.2)
param chosen: real[20, H, H] = uniform(0, 0.1)
param derived: real[H, H] = uniform(0, 0.1)
param table: real[Word, H] = uniform(0.1, 0.2)
param keyed: real[Word, H] = uniform(0.1, 0.2)
param U: real[H, H] = uniform(0, 0.1)
param outer: real[H] = uniform(0.1, 0.2)
param each: real = 0.9
param top: real[H] = uniform(0.1, 0.2)

fn own(n: T) -> real[H] {
  let v = bias * n.x + gain + table[n.word] + byKind[n.kind] + tanh(U @ keyed[n.word])
  tanh(W @ v + chosen[n.kind] @ v + tanh(derived) @ v / 4)
}
fn up(n: T) -> real[H] {
  own(n) + mean(up(k) * own(n) for k in n.items) + tanh(logsumexp(own(k) for k in n.items) / 20)
}
fn query(t: T) -> real[H] { tanh(outer * t.x) }
loss(t: T, y: real = 0.3) {
  sum(up(t)) + mean(dot(own(n), query(t)) * y for n in nodes(t)) + MORE
}
"""
# What needs one parent for each node.
DOWNWARD = """
fn down(n: T) -> real[H] { if let p = parent(n) { tanh(down(p) + n.x) } else { top } }
"""
WITH_PARENTS = "sum(mean(down(n) for n in nodes(t))) + logsumexp(each * n.x for n in nodes(t))"
# Each member of a family loops over all the others.
PAIRWISE = """
tree T { Node(x: real = 0.7, items: [T]) }
param w: real[3] = uniform(0.1, 0.2)
fn pull(n: T) -> real[3] { mean(tanh(w * n.x + k.x) for k in siblings(n)) }
loss(t: T, y: real = 0.3) { y * sum(mean(pull(n) for n in nodes(t))) }
"""


def node(*items, **more):
    return {"word": "the", "items": list(items), **more}


def balanced(size):
    halves = [size // 2, (size - 1) // 2]
    return node(*(balanced(half) for half in halves if half))


def numbers(value):
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from numbers(part)
    else:
        yield value


def run(command, *flags):
    line = ["espalier", command, "model.esp", "data.jsonl", "--json", "-q", *flags]
    return subprocess.check_output(line)


def gradients(*flags):
    result = json.loads(run("grad", "--wrt", "y", *flags))
    return result["gradients"] | {"loss": result["loss"], "y": result["inputs"]["y"][0]}


def check(what, model, trees):
    Path("model.esp").write_text(model)
    Path("data.jsonl").write_text("".join(json.dumps({"t": tree}) + "\n" for tree in trees))
    exact = gradients("--precision", "f64")
    for flags in args.flags:
        got = gradients(*flags.split())
        assert got == gradients(*flags.split()), f"{what}, {flags}: two runs differ"
        for name in exact:
            for a, b in zip(numbers(exact[name]), numbers(got[name]), strict=True):
                assert math.isclose(a, b, rel_tol=2e-5), f"{what}, {flags}: {name} is {b}, not {a}"


def check_training():
    """Two steps on the last data, so that the first one's residues must be gone."""
    norms = []
    for flags in "--precision f64", args.flags[0]:
        batch = "--optimizer sgd --lr 0.001 --batch 1000000 --steps 2 --log log.jsonl"
        Path("log.jsonl").unlink(missing_ok=True)
        run("train", *batch.split(), *flags.split())
        records = map(json.loads, Path("log.jsonl").read_text().splitlines())
        norms.append([record["update_norm"] for record in records if "update_norm" in record])
    assert len(norms[0]) == 2
    assert all(math.isclose(a, b, rel_tol=2e-5) for a, b in zip(*norms, strict=True)), norms


parser = argparse.ArgumentParser(description=__doc__, prefix_chars="+")
parser.add_argument("size", type=int, help="the nodes of each data set")
parser.add_argument("flags", nargs="+", help="each is the flags of one run")
args = parser.parse_args()
size, whole = args.size, MODEL.replace("MORE", WITH_PARENTS) + DOWNWARD
check("many examples", whole, [balanced(7)] * (size // 7))
check_training()
check("fewer, whose products sum plainly", whole, [balanced(7)] * (size // 35))
check("one large tree", whole, [balanced(size)])
check("many children", whole, [node(*[node()] * size)])
parents = [node(node(**{"$id": "leaf"})), *[node({"$ref": "leaf"})] * size]
check("many parents", MODEL.replace("MORE", "0"), [node(*parents)])
check("many pairs", PAIRWISE, [node(*[node()] * math.isqrt(10 * size))])
