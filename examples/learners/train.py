"""Trains the encoder's library under the classifier's, and saves the weights of each."""

import argparse

import numpy as np

import espalier
from espalier.learn import Learner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees")
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--batch", type=int, default=25)
    parser.add_argument("--step", type=float, default=0.5)
    args = parser.parse_args()

    encoder, classifier = espalier.load("./libencoder.so"), espalier.load("./libclassifier.so")
    encode = Learner(encoder, input=None, output="sentence", step=args.step)
    net = encode >> Learner(classifier, input="h", output=None, step=args.step)

    data = encoder.read(args.trees)
    random = np.random.default_rng(0)
    for epoch in range(1, args.epochs + 1):
        order = random.permutation(len(data))
        batches = [data[order[i : i + args.batch]] for i in range(0, len(data), args.batch)]
        total = sum(net.update(context=batch) * len(batch) for batch in batches)
        print(f"epoch {epoch}: loss {total / len(data):.4f}")

    predict = encode >> Learner(classifier, input="h", output="scores")
    print("first sentiments:", predict.implement(context=data[:10]).argmax(axis=1))
    encoder.save("encoder.safetensors")
    classifier.save("classifier.safetensors")


if __name__ == "__main__":
    main()
