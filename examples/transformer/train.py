"""Fine-tunes a pretrained transformer through a Tree-LSTM over its token vectors."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

import espalier
from espalier.torch import Module


def word_vectors(tokenizer: Any, transformer: Any, sentences: list[list[str]]) -> torch.Tensor:
    """A row for each word, sentence after sentence: the mean of the vectors of its pieces."""
    pieces = tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt")
    vectors = transformer(**pieces).last_hidden_state
    rows = []
    for s, sentence in enumerate(sentences):
        owners = torch.tensor([-1 if word is None else word for word in pieces.word_ids(s)])
        shares = (owners == torch.arange(len(sentence))[:, None]).to(vectors.dtype)
        rows.append(shares / shares.sum(1, keepdim=True).clamp(min=1) @ vectors[s])
    return torch.cat(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="trees with a label from 0 to 4 on every node")
    parser.add_argument("--transformer", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch", type=int, default=25)
    args = parser.parse_args()

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(args.transformer)
    transformer = AutoModel.from_pretrained(args.transformer).train()
    width = transformer.config.hidden_size
    model = espalier.compile(Path(__file__).parent / "model.esp", defines={"E": width})
    data = model.read(args.data)  # It has no `x`: each call supplies that.
    losses = Module(model, entry="loss")
    sentences = [result["words"] for result in model.predict(data)]
    optimizer = torch.optim.Adam(
        [
            {"params": losses.parameters(), "lr": 3e-3},
            {"params": transformer.parameters(), "lr": 2e-5},
        ]
    )

    for epoch in range(1, args.epochs + 1):
        total = 0.0
        for batch in torch.split(torch.randperm(len(data)), args.batch):
            x = word_vectors(tokenizer, transformer, [sentences[i] for i in batch])
            loss = losses(data[batch], x=x).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch) / len(data)
        # The first layer, so the gradient has come through the whole transformer.
        reached = transformer.get_input_embeddings().weight.grad.norm().item()
        print(json.dumps({"epoch": epoch, "loss": total, "embedding_gradient_norm": reached}))


if __name__ == "__main__":
    main()
