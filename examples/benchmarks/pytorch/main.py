"""Times a PyTorch peer from Espalier's weights.

Prints a line of JSON: the loss under those weights, and the median rate of the epochs. The
schedules are built before the clock starts, and the loss warms the caches, in PyTorch's favour.
"""

# The linters do not install PyTorch.
# mypy: disable-error-code="import-not-found"

import argparse
import json
import random
import statistics
import time
from pathlib import Path

import torch
from childsum import ChildSum
from phylo import Phylo
from plans import Plans
from rntn import RNTN
from tagger import Tagger
from treelstm import TreeLSTM

MODELS = {kind.__name__.lower(): kind for kind in (TreeLSTM, ChildSum, RNTN, Tagger, Plans, Phylo)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--weights", type=Path, required=True)
    parser.add_argument("--predict", action="store_true", help="only for treelstm")
    for flag, default in {"batch": 25, "threads": 1, "epochs": 3}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    torch.set_default_dtype(torch.float64 if args.model == "phylo" else torch.float32)
    torch.sparse.check_sparse_tensor_invariants.disable()

    model = MODELS[args.model](args.data, args.weights)
    examples, size = model.examples, 1 if args.model == "phylo" else args.batch
    random.Random(1).shuffle(examples)
    batches = [examples[i : i + size] for i in range(0, len(examples), size)]
    work = [model.schedule(batch) for batch in batches]
    optimizers = model.optimizers()
    with torch.no_grad():
        loss = sum(model.batched(*item).item() for item in work) / len(examples)

    def train() -> None:
        for item, batch in zip(work, batches, strict=True):
            (model.batched(*item) / len(batch)).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()

    def predict() -> None:
        with torch.inference_mode():
            for item in work:
                model.predict(*item)

    rates = []
    for _ in range(args.epochs):
        start = time.perf_counter()
        (predict if args.predict else train)()
        rates.append(len(examples) / (time.perf_counter() - start))
    print(json.dumps({"loss": loss, "examples_per_second": statistics.median(rates)}))


if __name__ == "__main__":
    main()
