"""Writes a first corpus for each fuzz target from the project's samples: seeds.py FOLDER."""

import gzip
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"

# What the examples' samples do not show.
TEXTS = [
    b"( ( a film ) ends )\n",
    b"(MAX 2 (MIN 4 7))\n",
    b"#NEXUS\nbegin trees; translate 1 'a', 2 b; tree t = [&x={1}] (1:1,(2,c)d[&&NHX:id=3]);",
    b'[{"c": [{"$id": "a", "name": "\\ud83d\\ude00"}, {"$ref": "a"}], "y": [1, 2e0]}]',
    b'{"label": "MAX", "flag": true, "left": {"k": [{"type": 1, "x": -2.5}]}}',
    b't;y\n"{""c"": []}";1,5 2\n"(a,b);";[1,2]\n',
    b"a\tb\tsim\n(f x y)\t(g z)\t3.5\n",
]
TREE = b"((a:0.1,b:0.2)95:0.3,c:0.1);\n"


def head(path, lines=2):
    return b"".join(path.read_bytes().splitlines(keepends=True)[:lines])


def models():
    for path in EXAMPLES.glob("*/*.esp"):
        yield re.sub(rb"#.*", b"", path.read_bytes())
    for path in (ROOT / "test" / "Frontend").glob("*.esp"):
        yield re.sub(rb"#.*\n", b"", path.read_bytes())


def texts():
    samples = [head(p, 12 if p.suffix == ".conllu" else 2) for p in EXAMPLES.glob("*/sample.*")]
    for sample in samples + TEXTS:
        for header in [b"000\n", b"100\n", b"107\n", b"180\n", b"200\n", b"390\n"]:
            yield header + sample


def files():
    names = ["a.parents", "a.toks", "b.parents", "b.toks", "sim.txt"]
    yield b"0\n" + b"\f".join(head(EXAMPLES / "child-sum" / "sample" / name) for name in names)
    yield b"0\n3 3 0\n\fa b\n\f2 0\n\fc d\n\f1\n\f1 2 #\n\fdet root\n"
    yield b"1\n" + TREE + b"\f>a first\nACGT\n>b\nAC\n-N\n>c\nRYGT\n"
    yield b"1\n" + TREE + b"\fname,id\na,1\nb,2\nc,3\n"
    yield b"2\n" + gzip.compress(TREE, mtime=0)
    yield b"3\nup\ndown town\n\fup 1 2\ndown town 0.5 -1e3\n"
    yield b"7\nup\n\f1 2\nUP 1 2\n"


def weights():
    yield (ROOT / "test" / "Training" / "Inputs" / "format-1.safetensors").read_bytes()


for target, seeds in {"model": models, "text": texts, "files": files, "weights": weights}.items():
    folder = Path(sys.argv[1]) / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
