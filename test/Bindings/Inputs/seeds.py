"""Compares a module's gradients with those of -O0: seeds.py MODEL DATA [MODEL DATA...]."""

import sys

import torch

import espalier
from espalier.torch import Module


def results(source, path, **flags):
    """The losses, and the gradients for two seeds after one forward pass."""
    model = espalier.compile(source, precision="f64", seed=0, threads=2, **flags)
    data = model.read(path)
    module = Module(model).eval()
    losses = module(data)
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    seed = torch.linspace(-1, 2, len(losses), dtype=torch.float64)
    return losses, [
        torch.autograd.grad(losses, trained, some, retain_graph=True, materialize_grads=True)
        for some in (seed, seed * seed)
    ]


for source, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    plain = results(source, path, O=0)
    assert any(gradient.any() for gradient in plain[1][0]), source
    torch.testing.assert_close(results(source, path), plain, rtol=1e-9, atol=1e-9)
