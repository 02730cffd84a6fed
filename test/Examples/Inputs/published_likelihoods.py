"""published_likelihoods.py MODEL DATA_FOLDER [FLAGS]: compares JC69 with BEAST and bito."""

import csv
import json
import subprocess
import sys
from pathlib import Path

model, data, *flags = sys.argv[1:]
beast, bito = Path(data, "phylo-beast-primates"), Path(data, "phylo-bito")
ds1 = [bito / "DS1.10.nwk", "--attach", bito / "DS1.fasta", "-D", "SITES=1949"]


def espalier(command, *arguments):
    printed = subprocess.check_output(["espalier", command, model, *arguments, *flags, "--json"])
    return [json.loads(line) for line in printed.splitlines()]


def table(path, **wanted):
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
    return [row for row in rows if wanted.items() <= row.items()]


def compare(name, got, published, tolerance):
    if not abs(got - float(published)) <= float(tolerance):
        sys.exit(f"{name}: {got} is not within {tolerance} of the published {published}")


def branches_in_postorder(newick, in_preorder):
    """Reorders a value for each node of a tree, and leaves out the root's."""
    values, open_nodes, ordered = iter(in_preorder), [], []
    for mark in "(" + newick:
        if mark in ",)":
            ordered.append(open_nodes.pop())
        if mark in "(,":
            open_nodes.append(next(values))
    return ordered


def check_primates():
    (row,) = table(beast / "expected.tsv", model="JC69")
    files = [beast / "primates.nwk", "--attach", beast / "primates.fasta"]
    (got,) = espalier("predict", *files, "-D", "SITES=768")
    # The published value has five decimals.
    compare("primates", got["log_likelihood"], row["lnL_beast1"], 5e-6)
    print("primates agree")


def check_likelihoods():
    rows = table(bito / "expected.tsv", alignment="DS1.fasta", model="JC69", quantity="lnL")
    for row, got in zip(rows, espalier("predict", *ds1), strict=True):
        compare(f"tree {row['tree']}", got["log_likelihood"], row["published"], row["tolerance"])
    print(f"{len(rows)} trees agree")


def check_gradients():
    tolerance = table(bito / "expected.tsv", quantity="dlnL_dbranch_sorted")[0]["tolerance"]
    (got,) = espalier("grad", *ds1, "--wrt", "length", "--reduce", "sum")
    last_tree = ds1[0].read_text().splitlines()[-1]
    branches = branches_in_postorder(last_tree, got["inputs"]["length"][-1])
    rows = table(bito / "DS1.tree10.gradient.tsv")
    for row, gradient in zip(rows, branches, strict=True):
        # The loss is the negative log-likelihood.
        compare(f"branch {row['postorder']}", -gradient, row["published"], tolerance)
    print(f"{len(rows)} branches agree")


check_primates()
check_likelihoods()
check_gradients()
