"""The first `grad` command of each conformance case, on data that is read once and then sliced."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import pytest

import espalier
from espalier.torch import Module

CASES = sorted(path.parent for path in Path(os.environ["CASES"]).glob("*/expected.json"))


def close(got, want):
    scale = max(np.abs(want).max(), 1e-3)
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-9 * scale)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_gradient(case, monkeypatch):
    monkeypatch.chdir(case)
    expected = json.loads(Path("expected.json").read_text())
    line = next(line for line in expected if line.startswith("grad"))
    want, words = expected[line], shlex.split(line)

    def values(flag):
        return [words[i + 1] for i, word in enumerate(words) if word == flag]

    model = espalier.compile("model.esp", precision="f64", weights=values("--weights") or None)
    data = model.read(words[1], attach=values("--attach"))
    module = Module(model).eval()
    loss = module(data[::-1]).mean()
    loss.backward()
    close(loss.item(), want["loss"])
    own = model.grad(data[:])["gradients"]
    for name, gradient in want["gradients"].items():
        close(own[name], gradient)
        got = getattr(module, name).grad
        close(0 if got is None else got.numpy(), gradient)
