"""models/plans.esp in PyTorch, batched by hand."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import json
import math
from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
import torch.nn.functional as F
from common import Model, glorot, read, segment_max, segment_sum, walk
from torch import Tensor, tensor

A, B = 256, 128


class Plans(Model):
    def setup(self, data: list[Path]) -> None:
        def step(raw: dict[str, Any]) -> Node:
            sizes = [math.log1p(raw[key]) / 10 for key in ("Total Cost", "Plan Rows")]
            return Node(
                kind=raw["Node Type"], sizes=sizes, kids=[step(k) for k in raw.get("Plans", [])]
            )

        records = [json.loads(line) for line in read(data[0]).split("\n")]
        self.examples = [(step(r["Plan"]), math.log(r["Execution Time"])) for r in records]
        nodes = list(walk(plan for plan, _ in self.examples))
        kinds = self.vocab("Kind", nodes, "kind", 8)
        for n in nodes:
            features = [
                [float(m.kind == k) for k in range(kinds)] + m.sizes for m in [n, *n.kids[:2]]
            ]
            n.window = F.pad(tensor(features).flatten(), (0, (3 - len(features)) * (kinds + 2)))
        self.declare(
            first=glorot(3, A, kinds + 2), second=glorot(3, B, A), head=0.3 * torch.randn(B)
        )

    def schedule(self, examples: list[Any]) -> tuple[Any, ...]:
        """Rows are the roots, first inputs, then other inputs, so each filter reads a slice."""
        groups: list[list[Any]] = [
            [(plan, i, None) for i, (plan, _) in enumerate(examples)],
            [],
            [],
        ]
        for i, (plan, _) in enumerate(examples):
            for n in walk([plan]):
                for place, k in enumerate(n.kids):
                    groups[min(1 + place, 2)].append((k, i, n))
        nodes, trees, _ = zip(*groups[0] + groups[1] + groups[2], strict=False)
        row, tree = {id(n): i for i, n in enumerate(nodes)}, tensor(trees)
        parents = tensor([row[id(p)] for _, _, p in groups[1] + groups[2]], dtype=torch.long)
        windows, targets = (
            torch.stack([n.window for n in nodes]),
            tensor([target for _, target in examples]),
        )
        return windows, tree, tree.bincount(), list(map(len, groups)), parents, targets

    def batched(
        self,
        windows: Tensor,
        tree: Tensor,
        counts: Tensor,
        groups: list[int],
        parents: Tensor,
        targets: Tensor,
    ) -> Tensor:
        def tree_mean(x: Tensor) -> Tensor:
            return (segment_sum(x.sum(1), tree, len(counts)) / (counts * x.shape[1])).index_select(
                0, tree
            )[:, None]

        x = F.linear(windows, torch.cat(self.first.unbind(), 1))
        x = x - tree_mean(x)
        x = F.leaky_relu(x * (tree_mean(x * x) + 1e-5).rsqrt())
        own, *filters = self.second.unbind()
        top = F.linear(x, own).index_add(
            0, parents, torch.cat(list(map(F.linear, x.split(groups)[1:], filters)))
        )
        return (
            F.mse_loss(
                segment_max(top, tree[:, None], len(counts)) @ self.head, targets, reduction="sum"
            )
            / 2
        )
