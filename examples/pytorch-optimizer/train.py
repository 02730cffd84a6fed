"""Trains a model with PyTorch's AdaGrad through `espalier.torch.Module`, and times each epoch."""

import argparse
import json
import time

import torch

import espalier
from espalier.torch import Module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch", type=int, default=25)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)

    model = espalier.compile(args.model)
    data = model.read(args.data)
    losses = Module(model, entry="loss", sparse=True)
    optimizer = torch.optim.Adagrad(losses.parameters(), lr=0.05)
    losses(data[0])  # The first call compiles.

    for epoch in range(1, args.epochs + 1):
        total, start = 0.0, time.perf_counter()
        for batch in torch.split(torch.randperm(len(data)), args.batch):
            loss = losses(data[batch]).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch)
        rate = len(data) / (time.perf_counter() - start)
        print(json.dumps({"epoch": epoch, "loss": total / len(data), "examples_per_second": rate}))


if __name__ == "__main__":
    main()
