"""Prints toy film reviews as binary trees, with a sentiment from 0 to 4 computed at every node."""

import argparse
from random import Random

Phrase = tuple[int, str]  # A sentiment, and the bracketed text.

NEUTRAL = 2
ADJECTIVES = {"dreadful": 0, "dull": 1, "clumsy": 1, "long": 2, "warm": 3, "witty": 3, "superb": 4}
NOUNS = ["film", "plot", "cast", "score", "ending"]


def word(text: str, sentiment: int = NEUTRAL) -> Phrase:
    return sentiment, f"({sentiment} {text})"


def pair(sentiment: int, left: Phrase, right: Phrase) -> Phrase:
    sentiment = min(max(sentiment, 0), 4)
    return sentiment, f"({sentiment} {left[1]} {right[1]})"


def quality(random: Random) -> Phrase:
    """An adjective, which "very" may strengthen and "not" may turn to a mild opposite."""
    phrase = word(*random.choice(list(ADJECTIVES.items())))
    lean = (phrase[0] > NEUTRAL) - (phrase[0] < NEUTRAL)
    if random.random() < 0.3:
        phrase = pair(phrase[0] + lean, word("very"), phrase)
    if random.random() < 0.3:
        phrase = pair(NEUTRAL - lean, word("not"), phrase)
    return phrase


def clause(random: Random) -> Phrase:
    subject = pair(NEUTRAL, word("the"), word(random.choice(NOUNS)))
    verdict = quality(random)
    return pair(verdict[0], subject, pair(verdict[0], word("is"), verdict))


def review(random: Random) -> Phrase:
    """One clause or two. After "but" only the second counts."""
    first = clause(random)
    if random.random() < 0.5:
        return first
    second = clause(random)
    opposed = (first[0] - NEUTRAL) * (second[0] - NEUTRAL) < 0
    rest = pair(second[0], word("but" if opposed else "and"), second)
    return pair(second[0] if opposed else first[0] + second[0] - NEUTRAL, first, rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random = Random(args.seed)
    for _ in range(args.count):
        print(review(random)[1])


if __name__ == "__main__":
    main()
