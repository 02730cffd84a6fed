"""The basic learners: their requests, their laws, and a network wired from them."""

import functools
import json
import operator
import subprocess

import numpy as np
import pytest
from common import close, compile_text

from espalier.learn import (
    Learner,
    activation,
    add,
    bias,
    copy,
    discard,
    identity,
    scale,
    swap,
    zero,
)


@pytest.mark.parametrize("seed", range(10))
def test_requests(seed):
    random = np.random.default_rng(seed)
    n = int(random.integers(1, 6))
    a, a2, b, b2, w = random.normal(size=(5, n))
    close(add(n).implement([*a, *a2]), a + a2)
    close(add(n).request([*a, *a2], b), [*(b - a2), *(b - a)])
    close(copy(n).implement(a), [*a, *a])
    close(copy(n).request(a, [*b, *b2]), b + b2 - a)
    assert identity(n).request(a, b).tolist() == b.tolist()
    assert swap(n, 1).implement([*a, 7]).tolist() == [7, *a]
    assert swap(n, 1).request([*a, 7], [9, *b]).tolist() == [*b, 9]
    close(zero(n).implement([]), np.zeros(n))
    close(zero(n).request([], b), [])
    close(discard(n).implement(a), [])
    close(discard(n).request(a, []), a)
    gain, offset = scale(w, 0.5), bias(w, 0.5)
    close(gain.request(a, b), a - w * (w * a - b))
    gain.update(a, b)
    close(gain.weights, w - 0.5 * a * (w * a - b))
    close(scale(2).request([[1], [2]], [2, 5]), [[1], [4]])
    offset.update(None, [b, b2])
    close(offset.weights, w - 0.5 * (w - (b + b2) / 2))


def bimonoid_laws(n):
    wire, turn = identity(n), swap(n, n)
    return [
        ((add(n) | wire) >> add(n), (wire | add(n)) >> add(n)),
        ((zero(n) | wire) >> add(n), wire),
        ((wire | zero(n)) >> add(n), wire),
        (turn >> add(n), add(n)),
        (copy(n) >> (copy(n) | wire), copy(n) >> (wire | copy(n))),
        (copy(n) >> (discard(n) | wire), wire),
        (copy(n) >> (wire | discard(n)), wire),
        (copy(n) >> turn, copy(n)),
        (add(n) >> copy(n), (copy(n) | copy(n)) >> (wire | turn | wire) >> (add(n) | add(n))),
        (add(n) >> discard(n), discard(n) | discard(n)),
        (zero(n) >> copy(n), zero(n) | zero(n)),
        (zero(n) >> discard(n), identity(0)),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_bimonoid_laws(seed):
    random = np.random.default_rng(seed)
    for left, right in bimonoid_laws(int(random.integers(1, 6))):
        for rows in (), (3,):
            a = random.normal(size=(*rows, left.input_width))
            b = random.normal(size=(*rows, left.output_width))
            close(left.implement(a), right.implement(a))
            close(left.request(a, b), right.request(a, b))
            close(left.update(a, b), right.update(a, b))


def test_activations_are_the_built_ins(tmp_path):
    anywhere = ["sigmoid", "tanh", "relu", "softplus", "gelu", "exp", "abs", "sin", "cos"]
    names = [*anywhere, "log", "log1p", "sqrt"]
    calls = ", ".join(f"{name}(a[{i}])" for i, name in enumerate(names))
    model = compile_text(tmp_path, "f", f"output b(a: real[{len(names)}]) {{ [{calls}] }}")
    a, b = np.random.default_rng(0).normal(0, 2, (2, 20, len(names)))
    a[0] = 0
    a[:, len(anywhere) :] = np.exp(a[:, len(anywhere) :])
    net, whole = side_by_side(map(activation, names)), Learner(model, "a", "b")
    close(net.implement(a), whole.implement(a))
    close(net.request(a, b), whole.request(a, b))


def side_by_side(learners):
    return functools.reduce(operator.or_, learners)


def layer(scales, biases, function):
    """A neuron for each row of `scales`, and a copy of the input for each neuron."""
    n, net = len(scales[0]), None
    for row, offset in zip(scales, biases, strict=True):
        total = offset
        for weight in row:
            total = (total | weight) >> add(1)
        neuron = total >> activation(function)
        net = neuron if net is None else copy(n) >> (net | neuron)
    return net


@pytest.mark.parametrize("seed", range(3))
def test_wired_network_takes_the_step_of_sgd(seed, tmp_path):
    random, step = np.random.default_rng(seed), 0.4
    k, m, n = map(int, random.integers(2, 5, 3))
    text = f"""
    param W: real[{m}, {k}] = normal(1)
    param c: real[{m}] = normal(1)
    param V: real[{n}, {m}] = normal(1)
    param d: real[{n}] = normal(1)
    loss(a: real[{k}], b: real[{n}]) {{ squared_error(sigmoid(V @ tanh(W @ a + c) + d), b) }}
    """
    model = compile_text(tmp_path, "net", text, seed=seed)
    model.save(tmp_path / "before.safetensors")
    start = dict(model.parameters)
    parts = {name: [[scale(w, step) for w in row] for row in start[name]] for name in "WV"}
    parts |= {name: [bias(w, step) for w in start[name]] for name in "cd"}
    net = layer(parts["W"], parts["c"], "tanh") >> layer(parts["V"], parts["d"], "sigmoid")

    a, b = random.normal(size=(1 + 2 * seed, k)), random.normal(size=(1 + 2 * seed, n))
    records = [{"a": x, "b": y} for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, records)))
    command = f"""espalier train net.esp data.jsonl --precision f64 --optimizer sgd --lr {step}
        --steps 1 --weights before.safetensors -o after.safetensors --json"""
    printed = subprocess.check_output(command.split(), cwd=tmp_path)
    model.load_weights(tmp_path / "after.safetensors")

    close(net.update(a, b), json.loads(printed)["loss"])
    for name, learners in parts.items():
        assert not np.allclose(model.parameters[name], start[name])
        close(np.vectorize(lambda part: part.weights)(learners), model.parameters[name])


def test_a_long_chain():
    weight = scale(1.0, 1e-4)
    net = functools.reduce(operator.rshift, [weight] * 500)
    close(net.request([1], [3]), [3])
    net.update([1], [3])
    close(weight.weights, 1 + 500 * 2e-4)
