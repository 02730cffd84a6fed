"""models/childsum.esp in PyTorch, batched by hand."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
import torch.nn.functional as F
from common import Model, by_depth, column, glorot, link, read, segment_sum, walk
from torch import Tensor

E, H = 300, 150


class ChildSum(Model):
    def setup(self, data: list[Path]) -> None:
        def lines(name: str) -> list[list[str]]:
            return [line.split() for line in read(data[0] / name).split("\n")]

        tokens = {
            side: ([Node(word=w, kids=[]) for w in words] for words in lines(f"{side}.toks"))
            for side in "ab"
        }
        a, b = (list(map(link, tokens[side], lines(f"{side}.parents"))) for side in "ab")
        targets = [
            (1 - (torch.arange(1, 6) - float(sim)).abs()).relu() for (sim,) in lines("sim.txt")
        ]
        self.examples = list(zip(a, b, targets, strict=False))
        words = self.vocab("Word", list(walk(a + b)), "word")
        self.declare(
            embedding=0.5 * torch.randn(words, E),
            W=glorot(4 * H, E),
            U=glorot(3 * H, H),
            Uf=glorot(H, H),
        )
        self.declare(bias=torch.zeros(4 * H), hidden=glorot(4, 2 * H), Y=glorot(5, 4))
        self.embedding.requires_grad_(False)

    def cell(self, iou: Tensor, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
        gates, u = iou.split([2 * H, H], -1)
        i, o = gates.sigmoid().chunk(2, -1)
        c = i * u.contiguous().tanh() if kept is None else kept.addcmul(i, u.contiguous().tanh())
        return o * c.tanh(), c

    def loss(self, x: Tensor, y: Tensor, target: Tensor) -> Tensor:
        hidden = F.linear(torch.cat([x * y, (x - y).abs()], -1), self.hidden).sigmoid()
        return F.cross_entropy(F.linear(hidden, self.Y), target, reduction="sum")

    def schedule(self, examples: list[Any]) -> tuple[Any, ...]:
        a, b, targets = zip(*examples, strict=False)
        levels = by_depth(a + b)
        inner_words, inner = column([n for level in levels for n in level.inner], "word").unique(
            return_inverse=True
        )
        leaf_words, leaves = column([n for level in levels for n in level.leaves], "word").unique(
            return_inverse=True
        )
        return (
            levels,
            torch.cat([inner_words, leaf_words]),
            len(inner_words),
            inner,
            leaves,
            torch.stack(targets),
        )

    def batched(
        self,
        levels: list[Node],
        words: Tensor,
        first_leaf: int,
        inner: Tensor,
        leaves: Tensor,
        targets: Tensor,
    ) -> Tensor:
        # Equal words share their projection, and equal leaves their whole state.
        x = F.linear(self.embedding.index_select(0, words), self.W, self.bias)
        inputs = x.index_select(0, inner).split([len(level.inner) for level in levels])
        states = self.cell(x[first_leaf:, : 3 * H])
        hs, cs = (
            s.index_select(0, leaves).split([len(level.leaves) for level in levels]) for s in states
        )
        h, c, U, Uf = hs[-1], cs[-1], self.U.T, self.Uf.T
        for d in reversed(range(len(levels) - 1)):
            parent, (iou, f) = levels[d + 1].parent, inputs[d].split([3 * H, H], 1)
            kept = segment_sum(f.index_select(0, parent).addmm(h, Uf).sigmoid() * c, parent, len(f))
            h, c = self.cell(iou.addmm(segment_sum(h, parent, len(f)), U), kept)
            h, c = torch.cat([h, hs[d]]), torch.cat([c, cs[d]])
        a, b = h.index_select(0, levels[0].rows).chunk(2)
        return self.loss(a, b, targets)
