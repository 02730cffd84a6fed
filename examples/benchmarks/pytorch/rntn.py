"""models/rntn.esp in PyTorch, batched by hand."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
import torch.nn.functional as F
from common import Model, by_depth, column, glorot, read, walk
from torch import Tensor

D = 30


class RNTN(Model):
    def setup(self, data: list[Path]) -> None:
        stack = [Node(kids=[])]
        for label, word in re.findall(r"\((\d) ([^ ()]*)|\)", read(data[0])):
            if label:
                stack.append(Node(label=int(label), word=word.lower(), kids=[]))
                stack[-2].kids.append(stack[-1])
            else:
                stack.pop()
        self.examples = stack[0].kids
        words = self.vocab("Word", [n for n in walk(self.examples) if not n.kids], "word")
        self.declare(
            embedding=0.2 * torch.rand(words, D) - 0.1, V=0.01 * torch.randn(D, 2 * D, 2 * D)
        )
        self.declare(W=glorot(D, 2 * D + 1), Y=glorot(5, D + 1))

    def leaf(self, words: Tensor) -> Tensor:
        return F.embedding(words, self.embedding, sparse=True).tanh()

    def composer(self) -> Callable[[Tensor], Tensor]:
        V, W, b = self.V.flatten(0, 1).T, self.W[:, :-1].flatten(), self.W[:, -1]
        # (V x + W) x + b
        return lambda x: ((W.addmm(x, V).view(len(x), D, -1) * x[:, None]).sum(2) + b).tanh()

    def loss(self, vectors: list[Tensor], labels: Tensor) -> Tensor:
        return F.cross_entropy(
            F.linear(torch.cat(vectors), self.Y[:, :-1], self.Y[:, -1]), labels, reduction="sum"
        )

    def schedule(self, trees: list[Any]) -> tuple[Any, ...]:
        levels = by_depth(trees)[::-1]
        words = column([n for level in levels for n in level.leaves], "word")
        return levels, words, column([n for level in levels for n in level.nodes], "label")

    def batched(self, levels: list[Node], words: Tensor, labels: Tensor) -> Tensor:
        leaves, pair = (
            self.leaf(words).split([len(level.leaves) for level in levels]),
            self.composer(),
        )
        vectors = [leaves[0]]
        for below, leaf in zip(levels, leaves[1:], strict=False):
            vectors.append(
                torch.cat([pair(vectors[-1].index_select(0, below.rows).view(-1, 2 * D)), leaf])
            )
        return self.loss(vectors, labels)
