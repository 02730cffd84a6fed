"""models/phylo.esp in PyTorch: vectorised over sites, a tree at a time, which stays in cache."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import math
import re
from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
from common import Model, read, walk
from torch import Tensor, tensor
from torch.optim import Optimizer

SITES = 1949


class Phylo(Model):
    def setup(self, data: list[Path]) -> None:
        records = (record.split() for record in read(data[1]).split(">")[1:])
        # States by sites, so that every operation runs along the long axis.
        tips = {
            name: tensor([[float(c in (base, "-")) for c in "".join(rest)] for base in "ACGT"])
            for name, *rest in records
        }
        assert all(tip.shape == (4, SITES) for tip in tips.values())
        self.examples = []
        for line in read(data[0]).split("\n"):
            stack = [Node(kids=[])]
            for opening, name, length in re.findall(r"(\()|(\w+|\))(?::([^,();]+))?", line):
                if name != ")":
                    stack.append(Node(sequence=tips.get(name), kids=[]))
                    stack[-2].kids.append(stack[-1])
                if not opening:
                    stack.pop().length = float(length or 0)
            self.examples.append(
                (
                    stack[0].kids[0],
                    tensor([n.length for n in walk(stack[0].kids)], requires_grad=True),
                )
            )
        self.declare(rate=tensor(1.0))

    def optimizers(self) -> list[Optimizer]:
        return []

    def schedule(self, examples: list[Any]) -> tuple[Any, ...]:
        ((tree, lengths),) = examples
        return tree, lengths

    def batched(self, tree: Node, lengths: Tensor) -> Tensor:
        scales = []
        transitions = iter(
            (
                0.25 + (torch.eye(4) - 0.25) * (-4 / 3 * self.rate * lengths[1:, None, None]).exp()
            ).unbind()
        )

        def partials(n: Node) -> Tensor:
            if not n.kids:
                return n.sequence
            first, *rest = [next(transitions) @ partials(k) for k in n.kids]
            p = math.prod(rest, start=first)
            scales.append(p.detach().amax(0))
            return p * scales[-1].reciprocal()

        return -partials(tree).mean(0).log().sum() - torch.stack(scales).log().sum()
