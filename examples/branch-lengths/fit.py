"""Finds a tree's maximum-likelihood branch lengths with SciPy's L-BFGS and Espalier's gradient."""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

import espalier

Vector = NDArray[np.float64]


def count_sites(alignment: Path) -> int:
    first = alignment.read_text().split(">")[1]
    return len("".join(first.splitlines()[1:]).replace(" ", ""))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", help="Newick or NEXUS; the first tree is fitted")
    parser.add_argument("alignment", type=Path, help="FASTA")
    parser.add_argument("--model", default=Path(__file__).parent / "../phylogenetics/model.esp")
    args = parser.parse_args()

    model = espalier.compile(args.model, defines={"SITES": count_sites(args.alignment)})
    tree = model.read(args.tree, attach=args.alignment)[0]
    before = model.grad(tree, wrt=["length"])

    # By the logarithms of the lengths, which keeps them positive and evens out the curvature.
    def objective(logarithms: Vector) -> tuple[float, Vector]:
        lengths = np.exp(logarithms)
        loss, gradients = model.value_and_grad(tree, length=lengths)
        return loss, gradients["length"] * lengths

    start = np.full(len(before["inputs"]["length"][0]), np.log(0.1))
    fit: Any = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-13})
    result = {
        "log_likelihood_before": -before["loss"],
        "log_likelihood": -fit.fun,
        "evaluations": fit.nfev,
        "largest_gradient": np.abs(fit.jac).max(),
        "lengths": np.exp(fit.x[1:]).round(5).tolist(),  # The root has no branch.
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
