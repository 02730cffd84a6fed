"""models/cliffs/soft-tree.esp in plain PyTorch, given that every example has the one full tree."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import csv

import torch
import torch.nn.functional as F
from rival import BATCH, DATA, train, weights
from torch import Tensor

DEPTH = 8
LEVELS = [2**d for d in range(DEPTH)]
DECAY = torch.cat([torch.full([2**d], 0.5**d) for d in range(DEPTH)])

trained = [w.requires_grad_() for w in weights("filters", "thresholds", "sharpness", "votes")]
filters, thresholds, sharpness, votes = trained
optimizer = torch.optim.Adam(trained, fused=True)

with DATA.open() as table:
    rows = [
        [float(r[k]) for k in ("outcome", "age", "dose", "mass")] for r in csv.DictReader(table)
    ]
outcomes, age, dose, mass = torch.tensor(rows).t()
inputs = torch.stack([age / 50 - 1, dose.log(), mass, dose * mass])


def step(x: Tensor, outcome: Tensor) -> float:
    """Nodes go down the rows, and examples along them."""
    margin = torch.addmm(-(sharpness * thresholds)[:, None], sharpness * filters, x)
    reach = [torch.ones(1, len(outcome))]
    for chance in margin.sigmoid().split(LEVELS):
        yes = reach[-1] * chance
        reach.append(torch.stack([reach[-1] - yes, yes], 1).flatten(0, 1))
    mixture = (votes.softmax(1).t() @ reach.pop()).gather(0, outcome[None])
    balance = DECAY @ (torch.cat(reach) * (0.5 * margin - F.logsigmoid(margin)))
    loss = 0.2 * balance.sum() - mixture.log().sum()
    (loss / len(outcome)).backward()
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


batches = zip(inputs.split(BATCH, 1), outcomes.long().split(BATCH), strict=True)
train(step, list(batches), len(rows))
