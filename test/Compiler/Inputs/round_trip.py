"""Passes each MLIR stage of each example in a folder through espalier-opt."""

import difflib
import re
import subprocess
import sys
from pathlib import Path

NAME = r"%[\w.$-]+"


def output(*command, text=None):
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.strip()


def numbered(text):
    """The lines, with each value named by where it is defined: names are hints that may change."""
    places, lines = {}, []
    for number, line in enumerate(text.splitlines()):
        results = re.match(r" *(%[^=]*) = |", line)[1] or ""
        defined = re.findall(NAME, results) + re.findall(f"({NAME}): ", line)
        places.update({name: f"%{number}.{i}" for i, name in enumerate(defined)})
        lines.append(re.sub(NAME, lambda name: places.get(name[0], name[0]), line))
    return lines


models = sorted(Path(sys.argv[1]).glob("*/model.esp"))
assert models
for model in models:
    for stage in "tree", "adjoint", "adjoint -O0", "batched", "batched -O0":
        printed = output("espalier", "build", model, "--emit", *stage.split())
        again = numbered(output("espalier-opt", text=printed))
        if again != numbered(printed):
            lines = difflib.unified_diff(numbered(printed), again, lineterm="")
            sys.exit(f"{model}, stage {stage}:\n" + "\n".join(lines))
