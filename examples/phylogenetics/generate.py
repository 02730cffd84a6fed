"""Writes a random tree to PREFIX.nwk, and sequences evolved along it by JC69 to PREFIX.fasta."""

import argparse
import math
from pathlib import Path
from random import Random

BASES = "ACGT"


def evolve(random: Random, sequence: str, distance: float) -> str:
    """In JC69 a site either stays or is drawn afresh from all four bases."""
    stays = math.exp(-4 / 3 * distance)
    return "".join(base if random.random() < stays else random.choice(BASES) for base in sequence)


def clade(random: Random, names: list[str], sequence: str, rate: float) -> tuple[str, str]:
    """The Newick and the FASTA text of the descendants of an ancestor with this sequence."""
    if len(names) == 1:
        return names[0], f">{names[0]}\n{sequence}\n"
    cut = random.randrange(1, len(names))
    branches, records = [], ""
    for side in names[:cut], names[cut:]:
        length = round(random.uniform(0.01, 0.1), 3)
        newick, fasta = clade(random, side, evolve(random, sequence, rate * length), rate)
        branches.append(f"{newick}:{length}")
        records += fasta
    return f"({','.join(branches)})", records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix")
    parser.add_argument("--taxa", type=int, default=8)
    parser.add_argument("--sites", type=int, default=240)
    parser.add_argument("--rate", type=float, default=2.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.taxa < 1 or args.sites < 1:
        parser.error("--taxa and --sites must be positive")
    random = Random(args.seed)
    names = [f"taxon{number}" for number in range(1, args.taxa + 1)]
    ancestor = "".join(random.choice(BASES) for _ in range(args.sites))
    newick, fasta = clade(random, names, ancestor, args.rate)
    Path(f"{args.prefix}.nwk").write_text(f"{newick};\n")
    Path(f"{args.prefix}.fasta").write_text(fasta)


if __name__ == "__main__":
    main()
