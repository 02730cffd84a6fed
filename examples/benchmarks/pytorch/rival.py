"""For the rivals of the cliffs, each of which is run as `RIVAL.py DATA WEIGHTS BATCH EPOCHS`."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

torch.set_num_threads(1)
torch.set_flush_denormal(True)

DATA, STORED = Path(sys.argv[1]), safe_open(sys.argv[2], "pt")
BATCH, EPOCHS = map(int, sys.argv[3:5])


def weights(*names: str) -> list[Tensor]:
    return [STORED.get_tensor(name).clone() for name in names]


def vocabulary(name: str) -> dict[str, int]:
    return {text: i for i, text in enumerate(json.loads(STORED.metadata()[f"vocab.{name}"]))}


def train(step: Callable[..., float], batches: list[Any], examples: int) -> None:
    """Prints each epoch's mean loss and rate. `step` trains on a batch, and sums its losses."""
    for _ in range(EPOCHS):
        start = time.perf_counter()
        loss = sum(step(*batch) for batch in batches) / examples
        rate = examples / (time.perf_counter() - start)
        print(json.dumps({"loss": loss, "examples_per_second": rate}))
