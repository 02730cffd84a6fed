"""Trains a model with DistributedDataParallel. Run alone, it takes the joined batches itself."""

import argparse
import os

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import espalier
from espalier.torch import Module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("-D", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--precision")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=10, help="over all the processes")
    parser.add_argument("--lr", type=float, default=0.05)
    args = parser.parse_args()

    distributed = "RANK" in os.environ
    if distributed:
        dist.init_process_group("gloo")
    rank, processes = (dist.get_rank(), dist.get_world_size()) if distributed else (0, 1)
    torch.manual_seed(rank)  # For dropout.

    # Every process reads all of the data, and so numbers the words alike.
    defines = dict(define.split("=", 1) for define in args.D)
    model = espalier.compile(args.model, defines, args.precision)
    data = model.read(args.data)
    if args.batch % processes or args.batch > len(data):
        parser.error(f"--batch must be a multiple of {processes}, and at most {len(data)}")
    module = Module(model, entry="loss", sparse=True)
    losses = DistributedDataParallel(module) if distributed else module
    optimizer = torch.optim.Adagrad(module.parameters(), lr=args.lr)

    for epoch in range(1, args.epochs + 1):
        order = torch.randperm(len(data), generator=torch.Generator().manual_seed(epoch))
        batches = order[: len(data) - len(data) % args.batch].view(-1, args.batch)
        total = torch.zeros(())
        for batch in batches:
            optimizer.zero_grad()
            loss = losses(data[batch[rank::processes]]).mean()
            loss.backward()
            optimizer.step()
            total += loss.detach() / (len(batches) * processes)
        if distributed:
            dist.all_reduce(total)
        if rank == 0:
            print(f"epoch {epoch}  loss {total:.6g}")

    if rank == 0:
        model.save(args.output)
    if distributed:
        # A wrapper that outlives the group joins gloo's threads under the GIL, and can deadlock.
        del losses
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
