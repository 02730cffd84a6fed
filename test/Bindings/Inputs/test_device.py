"""The Python package on PoCL, against itself on the processor."""

import pytest
import torch
from common import INPUTS, LSTM, SMALL, in_child, results

import espalier
from espalier.torch import Module

TREES = ["(1 (2 a) (3 (0 b) (4 a)))", "(2 c)", "(0 (1 (1 b) (2 c)) (4 d))"]


def agree(path, compute):
    models = (espalier.compile(path, precision="f64", target=t, seed=0) for t in ("opencl", "cpu"))
    got, want = (compute(model, model.read(TREES)) for model in models)
    assert all(tensor.count_nonzero() for tensor in want)
    torch.testing.assert_close(got, want, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_module_goes_back_twice_and_sees_new_weights(sparse):
    def compute(model, data):
        module, seen = Module(model, "state", sparse), []
        x = torch.linspace(-1, 1, 14, dtype=torch.float64).reshape(7, 2).requires_grad_()
        for _ in range(2):
            h = module(data, x=x)
            h.sum().backward(retain_graph=True)
            h.square().sum().backward()
            seen += [t.detach().to_dense().clone() for t in (h, x.grad, module.embedding.grad)]
            with torch.no_grad():
                module.W -= 0.1 * module.W.grad
        return seen

    agree(INPUTS / "encoder.esp", compute)


def test_training_leaves_its_weights_in_the_model():
    def compute(model, data):
        model.train(data, epochs=2, batch=2)
        model.parameters["W"] = 2 * model.parameters["W"]
        model.train(data, epochs=1, batch=2)
        return [torch.tensor(model.parameters[name]) for name in ("embedding", "W")]

    agree(LSTM, compute)


def test_a_forked_child_is_told_that_the_driver_stayed_behind(tmp_path):
    library = tmp_path / "liblstm.so"
    flags = "-DE=6", "-DH=4", "--target", "opencl", "--emit", "lib", "-o", library
    results("espalier", "build", "-q", LSTM, *flags)
    model = espalier.compile(LSTM, SMALL, target="opencl")
    before, losses = model.predict(TREES), Module(model)(TREES)
    for call in [
        lambda: model.predict(TREES),
        lambda: model.train(TREES),
        lambda: losses.sum().backward(),
        lambda: espalier.load(library).eval(TREES),
    ]:
        assert "before this process was forked" in str(in_child(call))
    assert in_child(model._idle.clear) is None
    assert in_child(lambda: espalier.compile(LSTM, SMALL).predict(TREES)) == before
    assert model.predict(TREES) == before
