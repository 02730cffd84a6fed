"""models/cliffs/chain.esp as torch.nn.LSTM."""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import re

import torch
import torch.nn.functional as F
from rival import BATCH, DATA, train, vocabulary, weights
from torch import Tensor

embedding, W, b, head = weights("embedding", "W", "b", "head")
numbers = vocabulary("Word")
E = embedding.shape[1]

# The innermost step comes first.
lines = DATA.read_text().splitlines()
words = torch.tensor([[numbers[w] for w in re.findall(r"w\d", s)][::-1] for s in lines])


def in_torch_order(gates: Tensor) -> Tensor:
    i, f, o, u = gates.chunk(4)
    return torch.cat([i, f, u, o])


lstm = torch.nn.LSTM(E, len(head))
lstm.load_state_dict(
    {
        "weight_ih_l0": in_torch_order(W)[:, :E],
        "weight_hh_l0": in_torch_order(W)[:, E:],
        "bias_ih_l0": in_torch_order(b),
        "bias_hh_l0": torch.zeros_like(b),
    }
)
lstm.bias_hh_l0.requires_grad_(False)
trained = [embedding.requires_grad_(), head.requires_grad_()]
optimizer = torch.optim.Adam(
    [*trained, lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0], fused=True
)


def step(x: Tensor) -> float:
    _, (h, _) = lstm(F.embedding(x, embedding))
    loss = (0.5 * (h[0] @ head - 1) ** 2).sum()
    (loss / x.shape[1]).backward()
    optimizer.step()
    optimizer.zero_grad()
    return float(loss.item())


train(step, [(x.t().contiguous(),) for x in words.split(BATCH)], len(words))
