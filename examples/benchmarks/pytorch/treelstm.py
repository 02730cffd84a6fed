"""models/treelstm.esp in PyTorch, batched by hand, level by level."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from common import Model, glorot, read
from torch import Tensor
from torch.optim import Optimizer

E, H = 300, 150

Tree = list[tuple[int, int, int, int, int]]
Step = tuple[Tensor, list[int], list[int]]


def parse(path: Path, vocab: dict[str, int]) -> Iterator[Tree]:
    """Trees as post-order lists of (label, word, left, right, height)."""
    for line in read(path).split("\n"):
        nodes: Tree = []
        stack: list[int] = []
        for label, word, close in re.findall(r"\((\d) (?:([^ ()]+)\))?|(\))", line):
            if close:
                right, left, label = stack.pop(), stack.pop(), stack.pop()
                nodes.append((label, -1, left, right, 1 + max(nodes[left][4], nodes[right][4])))
            elif word:
                nodes.append((int(label), vocab[word], -1, -1, 0))
            else:
                stack.append(int(label))
                continue
            stack.append(len(nodes) - 1)
        yield nodes


def by_height(trees: list[Tree]) -> tuple[list[Step], Tensor]:
    """Rows by height, each level's rows ordered by the level that consumes them."""
    nodes: Tree = []
    consumer = {}
    for tree in trees:
        base = len(nodes)
        nodes += [(y, w, base + a, base + b, h) for y, w, a, b, h in tree]
    for _, _, a, b, h in nodes:
        if h:
            consumer[a] = consumer[b] = h
    levels: list[list[int]] = [[] for _ in range(1 + max(n[4] for n in nodes))]
    for i in sorted(range(len(nodes)), key=lambda i: consumer.get(i, 0)):
        levels[nodes[i][4]].append(i)
    inbox: list[list[int]] = [[] for _ in levels]
    steps = []
    for height, level in enumerate(levels):
        place = {node: k for k, node in enumerate(inbox[height])}
        rows = (
            [place[c] for i in level for c in nodes[i][2:4]]
            if height
            else [nodes[i][1] for i in level]
        )
        routes: dict[int, int] = {}
        for i in level:
            inbox[consumer.get(i, 0)].append(i)
            routes[consumer.get(i, 0)] = routes.get(consumer.get(i, 0), 0) + 1
        steps.append((torch.tensor(rows), list(routes), list(routes.values())))
    return steps, torch.tensor([nodes[i][0] for level in levels for i in level])


class TreeLSTM(Model):
    def __init__(self, data: list[Path], weights: Path) -> None:
        super().__init__(data, weights)
        # Here u comes last, so that one sigmoid covers the four gates.
        for parameter in self.U, self.bu:
            i, o, u, fl, fr = parameter.data.chunk(5)
            parameter.data = torch.cat([i, o, fl, fr, u])

    def setup(self, data: list[Path]) -> None:
        vocab = {word: i for i, word in enumerate(json.loads(self.metadata["vocab.Word"]))}
        self.examples = list(parse(data[0], vocab))
        self.declare(embedding=torch.zeros(len(vocab), E))
        self.declare(W=glorot(3 * H, E), U=glorot(5 * H, 2 * H), Y=glorot(5, H))
        self.declare(bw=torch.zeros(3 * H), bu=torch.zeros(5 * H), by=torch.zeros(5))

    def optimizers(self) -> list[Optimizer]:
        return [torch.optim.Adagrad(self.parameters(), lr=0.05)]

    def schedule(self, trees: list[Tree]) -> tuple[Any, ...]:
        return by_height(trees)

    def leaf(self, words: Tensor) -> tuple[Tensor, Tensor]:
        x = F.embedding(words, self.embedding, sparse=True)
        gates, u = F.linear(x, self.W, self.bw).split([2 * H, H], 1)
        i, o = gates.sigmoid().chunk(2, 1)
        c = i * u.tanh()
        return o * c.tanh(), c

    def pair(self, h: Tensor, cl: Tensor, cr: Tensor) -> tuple[Tensor, Tensor]:
        gates, u = F.linear(h, self.U, self.bu).split([4 * H, H], 1)
        i, o, fl, fr = gates.sigmoid().chunk(4, 1)
        c = i * u.tanh() + fl * cl + fr * cr
        return o * c.tanh(), c

    def predict(self, steps: list[Step], labels: Tensor) -> Tensor:
        inbox: list[list[Tensor]] = [[] for _ in steps]
        states = []
        for height, (rows, targets, sizes) in enumerate(steps):
            if height:
                h, c = torch.cat(inbox[height]).index_select(0, rows).view(-1, 2, 2, H).unbind(2)
                h, c = self.pair(h.flatten(1), *c.unbind(1))
            else:
                h, c = self.leaf(rows)
            states.append(h)
            for target, part in zip(targets, torch.cat([h, c], 1).split(sizes), strict=False):
                inbox[target].append(part)
        return F.linear(torch.cat(states), self.Y, self.by)

    def batched(self, steps: list[Step], labels: Tensor) -> Tensor:
        return F.cross_entropy(self.predict(steps, labels), labels, reduction="sum")
