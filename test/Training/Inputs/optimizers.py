"""Trains a tiny model with each optimiser, here and in Espalier, and compares the weights."""

import json
import math
import subprocess
import sys
from pathlib import Path

import weights

MODEL = """
vocab Word
param table: real[Word] = 0.5
param a: real = 1.5
param b: real = -0.25 with { optimizer = sgd, lr = 0.2, decay = 0 }
loss(word: Word, y: real) { squared_error(a * table[word] + b, y) }
"""
DATA = [("p", 1.0), ("q", -2.0), ("p", 0.5), ("p", 3.0), ("r", 0.25)]
STEPS, BATCH = 7, 2
RUNS = [
    {},
    {"optimizer": "sgd", "lr": 0.1},
    {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9, "decay": 0.05, "clip": 0.7},
    {"optimizer": "adagrad"},
    {"optimizer": "adagrad", "lr": 0.3, "decay": 0.1, "reduce": "sum"},
    {"optimizer": "adam", "lr": 0.1, "decay": 0.1, "freeze": "a", "clip": 0.5},
    {"optimizer": "adamw", "lr": 0.1},
    {"optimizer": "adamw", "lr": 0.1, "decay": 0.5, "schedule": "cosine", "warmup": 2},
]


def updated(value, g, state, step, factor, options):
    kind = options.get("optimizer", "adam")
    rate = factor * options.get("lr", 0.01 if kind == "adagrad" else 0.001)
    decay = options.get("decay", 0.01 if kind == "adamw" else 0)
    if kind == "adamw":
        value *= 1 - rate * decay
    else:
        g += decay * value
    if kind == "sgd":
        state[0] = options.get("momentum", 0) * state[0] + g
        return value - rate * state[0]
    if kind == "adagrad":
        state[0] += g * g
        return value - rate * g / (math.sqrt(state[0]) + 1e-10)
    state[0] = 0.9 * state[0] + 0.1 * g
    state[1] = 0.999 * state[1] + 0.001 * g * g
    mean, variance = state[0] / (1 - 0.9**step), state[1] / (1 - 0.999**step)
    return value - rate * mean / (math.sqrt(variance) + 1e-8)


def gradient_of(values, batch, options):
    """Has an entry only for the words of the batch."""
    gradient = {}
    for word, y in batch:
        error = values["a"] * values[word] + values["b"] - y
        error /= 1 if options.get("reduce") == "sum" else len(batch)
        for name, slope in [("a", values[word]), (word, values["a"]), ("b", 1)]:
            gradient[name] = gradient.get(name, 0) + error * slope
    gradient.pop(options.get("freeze"), None)
    scale = min(1, options.get("clip", math.inf) / (math.hypot(*gradient.values()) + 1e-6))
    return {name: g * scale for name, g in gradient.items()}


def reference(options):
    values = {"a": 1.5, "b": -0.25, "<unk>": 0.5, "p": 0.5, "q": 0.5, "r": 0.5}
    states = {name: [0, 0] for name in values}
    batches = [DATA[i : i + BATCH] for i in range(0, len(DATA), BATCH)]
    for step in range(STEPS):
        factor = 1
        if warmup := options.get("warmup"):
            cosine = (1 + math.cos(math.pi * (step - warmup) / (STEPS - warmup))) / 2
            factor = (step + 1) / warmup if step < warmup else cosine
        for name, g in gradient_of(values, batches[step % len(batches)], options).items():
            own = {"optimizer": "sgd", "lr": 0.2, "decay": 0} if name == "b" else {}
            values[name] = updated(values[name], g, states[name], step + 1, factor, options | own)
    return values


def main(folder):
    folder.mkdir(exist_ok=True)
    (folder / "m.esp").write_text(MODEL)
    (folder / "d.jsonl").write_text(
        "".join(json.dumps({"word": w, "y": y}) + "\n" for w, y in DATA)
    )
    for options in RUNS:
        for precision, tolerance in [("f64", 1e-12), ("f32", 1e-5)]:
            flags = options | {"steps": STEPS, "batch": BATCH, "precision": precision}
            command = ["espalier", "train", "m.esp", "d.jsonl", "--no-shuffle", "-o", "w"]
            command += [f"--{name}={value}" for name, value in flags.items()]
            subprocess.run(command, cwd=folder, check=True)
            metadata, tensors = weights.read(folder / "w")
            got = dict(zip(json.loads(metadata["vocab.Word"]), tensors["table"], strict=True))
            got |= {"a": tensors["a"][0], "b": tensors["b"][0]}
            for name, value in reference(options).items():
                assert abs(got[name] - value) < tolerance, (flags, name, got[name], value)


main(Path(sys.argv[1]))
