"""polytomy.py MODEL: star trees, whose likelihood and gradient have a closed form."""

import json
import math
import subprocess
import sys
from decimal import Decimal
from pathlib import Path


def log_likelihood(tips, rate=1):
    """In decimals, which do not underflow."""
    chances = []
    for state in "ACGT":
        stays = [(Decimal(-4) / 3 * rate * length).exp() for _, length in tips]
        terms = zip(tips, stays, strict=True)
        chances.append(math.prod((1 - e) / 4 + e * (base == state) for (base, _), e in terms))
    return (sum(chances) / 4).ln()


def check(tips, *flags):
    newick = ",".join(f"t{i}:{length}" for i, (_, length) in enumerate(tips))
    Path("star.nwk").write_text(f"({newick});")
    Path("star.fasta").write_text("".join(f">t{i}\n{base}\n" for i, (base, _) in enumerate(tips)))
    command = ["espalier", "grad", sys.argv[1], "star.nwk", "--attach", "star.fasta", "-DSITES=1"]
    got = json.loads(subprocess.check_output([*command, "--wrt", "length", "--json", *flags]))
    step, here = Decimal("1e-14"), log_likelihood(tips)
    longer = [*tips[:-1], (tips[-1][0], tips[-1][1] + step)]
    for found, wanted in [
        (got["loss"], here),
        (got["gradients"]["rate"], (log_likelihood(tips, 1 + step) - here) / step),
        (got["inputs"]["length"][0][-1], (log_likelihood(longer) - here) / step),
    ]:
        assert math.isclose(found, -wanted, rel_tol=1e-7), (len(tips), flags, found, -wanted)


short = Decimal("0.01")
for arguments in [], ["--binarize", "left"], ["--binarize", "right"]:
    check([("A", short)] * 130 + [("C", short)] * 200, *arguments)
    check([("A", short)] * 900 + [("C", short)] * 900 + [("G", short)], *arguments)
    # A tip at no distance rules out three states, which still count for its gradient.
    check([("C", short)] * 2 + [("A", Decimal(0))], *arguments)
