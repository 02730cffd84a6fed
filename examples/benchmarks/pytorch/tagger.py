"""models/tagger.esp in PyTorch, batched by hand."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import itertools
import re
from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
import torch.nn.functional as F
from common import Model, by_depth, column, glorot, link, read, segment_max, segment_sum, walk
from torch import Tensor

H = 100


class Tagger(Model):
    def setup(self, data: list[Path]) -> None:
        self.examples = []
        for sentence in read(data[0]).split("\n\n"):
            rows = [line.split("\t") for line in sentence.split("\n") if re.match(r"\d+\t", line)]
            words = [Node(form=r[1].lower(), upos=r[3], deprel=r[7], kids=[]) for r in rows]
            self.examples.append(link(words, [r[6] for r in rows]))
        nodes = list(walk(self.examples))
        self.declare(
            embedding=0.3 * torch.randn(self.vocab("Form", nodes, "form"), H),
            query=0.3 * torch.randn(H),
        )
        self.declare(
            up=glorot(self.vocab("Relation", nodes, "deprel", 12), H, H), down=glorot(H, 2 * H)
        )
        self.declare(Y=glorot(self.vocab("Tag", nodes, "upos", 18), 2 * H), start=torch.zeros(H))

    def schedule(self, trees: list[Any]) -> tuple[Any, ...]:
        levels = by_depth(trees)
        for above, level in itertools.pairwise(levels):
            relations, level.grouped = column(level.nodes, "deprel").sort()
            level.relations, level.sizes = (
                x.tolist() for x in relations.unique(return_counts=True)
            )
            level.ungrouped, level.count = level.grouped.argsort(), len(above.inner)
            level.share = 1 / (level.parent.bincount()[level.parent, None] - 1).clamp(min=1)
        nodes = [n for level in levels for n in level.nodes]
        return levels, column(nodes, "form"), column(nodes, "upos")

    def batched(self, levels: list[Node], forms: Tensor, tags: Tensor) -> Tensor:
        words = F.embedding(forms, self.embedding, sparse=True).split(
            [len(level.nodes) for level in levels]
        )
        inside, up = [words[-1].tanh()], self.up.mT.unbind()
        context: list[tuple[Tensor, Tensor]] = []
        for level, x in zip(levels[:0:-1], words[-2::-1], strict=False):
            h, parent, score = inside[0], level.parent, inside[0] @ self.query
            weight = (score - segment_max(score.detach(), parent, level.count)[parent]).exp()
            attention = (weight / segment_sum(weight, parent, level.count).index_select(0, parent))[
                :, None
            ]
            groups = zip(
                level.relations, h.index_select(0, level.grouped).split(level.sizes), strict=False
            )
            messages = torch.cat([rows @ up[relation] for relation, rows in groups]).index_select(
                0, level.ungrouped
            )
            inside.insert(0, x.index_add(0, parent, attention * messages).tanh())
            context.insert(
                0,
                (
                    attention,
                    (segment_sum(h, parent, level.count).index_select(0, parent) - h) * level.share,
                ),
            )
        outside = [self.start.expand_as(inside[0])]
        for level, (attention, others) in zip(levels[1:], context, strict=False):
            x = torch.cat([outside[-1].index_select(0, level.parent), others], 1)
            outside.append(F.linear(x, self.down).tanh() * attention)
        return F.cross_entropy(
            F.linear(torch.cat([torch.cat(inside), torch.cat(outside)], 1), self.Y),
            tags,
            reduction="sum",
        )
