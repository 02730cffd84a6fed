"""What the PyTorch peers share: trees, levels, segment reductions and Espalier's weights."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace as Node
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, tensor
from torch.optim import Optimizer


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8").strip()


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Every node, in pre-order."""
    for node in roots:
        yield node
        yield from walk(node.kids)


def link(nodes: list[Node], heads: list[str]) -> Any:
    """The root of the tree that 1-based heads describe."""
    top = Node(kids=[])
    for node, head in zip(nodes, heads, strict=False):
        (nodes[int(head) - 1] if int(head) else top).kids.append(node)
    return top.kids[0]


def column(nodes: Iterable[Node], field: str) -> Tensor:
    return tensor([getattr(n, field) for n in nodes], dtype=torch.long)


def by_depth(roots: Iterable[Node]) -> list[Node]:
    """Levels from the roots down, so that each reads only the next.

    A level's rows are its inner nodes, then its leaves. `parent` is each row's row in the level
    above; `rows` puts the level back in the order of parents and their children.
    """
    levels, pairs = [], list(enumerate(roots))
    while pairs:
        order = sorted(range(len(pairs)), key=lambda i: not pairs[i][1].kids)
        parent, nodes = zip(*(pairs[i] for i in order), strict=False)
        inner, leaves = [n for n in nodes if n.kids], [n for n in nodes if not n.kids]
        levels.append(
            Node(
                nodes=nodes,
                inner=inner,
                leaves=leaves,
                parent=tensor(parent),
                rows=tensor(order).argsort(),
            )
        )
        pairs = [(row, kid) for row, node in enumerate(inner) for kid in node.kids]
    return levels


def segment_sum(x: Tensor, segment: Tensor, count: int) -> Tensor:
    return x.new_zeros(count, *x.shape[1:]).index_add_(0, segment, x)


def segment_max(x: Tensor, segment: Tensor, count: int) -> Tensor:
    return x.new_zeros(count, *x.shape[1:]).scatter_reduce(
        0, segment.expand_as(x), x, "amax", include_self=False
    )


def glorot(*shape: int) -> Tensor:
    return (2 * torch.rand(shape) - 1) * math.sqrt(6 / sum(shape[-2:]))


class Model(torch.nn.Module):  # type: ignore[misc]
    """`setup(data)` reads `examples`, and `batched(*schedule(examples))` is their summed loss."""

    examples: list[Any]

    def __init__(self, data: list[Path], weights: Path) -> None:
        super().__init__()
        stored = safe_open(weights, "pt")
        self.metadata = stored.metadata()
        self.setup(data)
        self.load_state_dict({name: stored.get_tensor(name) for name in self.state_dict()})

    def declare(self, **values: Tensor) -> None:
        for name, value in values.items():
            self.register_parameter(name, torch.nn.Parameter(value))

    def vocab(self, name: str, nodes: Iterable[Node], field: str, size: int | None = None) -> int:
        """Replaces a field's texts by their numbers, and returns the vocabulary's size."""
        common = Counter(getattr(n, field) for n in nodes).most_common(size and size - 1)
        stored = self.metadata.get(f"vocab.{name}")
        texts = json.loads(stored) if stored else ["<unk>"] + [text for text, _ in common]
        numbers = {text: i for i, text in enumerate(texts)}
        for n in nodes:
            setattr(n, field, numbers.get(getattr(n, field), 0))
        return size or len(texts)

    def optimizers(self) -> list[Optimizer]:
        trained = {name: p for name, p in self.named_parameters() if p.requires_grad}
        sparse = (
            [torch.optim.SparseAdam([trained.pop("embedding")])] if "embedding" in trained else []
        )
        return [*sparse, torch.optim.Adam(trained.values(), fused=True)]
