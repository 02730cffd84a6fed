"""Runs `espalier check` on very large, very deep and damaged models. None may crash it.

extremes.py limits          each is accepted, or refused in the expected words
extremes.py damage DIR N    N seeded mutations of the models under DIR
"""

import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TREE = "tree T { Node(x: real, items: [T]) }\n"


def lines(template, count):
    return "".join(template.format(i=i, previous=i - 1) + "\n" for i in range(1, count + 1))


def loss(body):
    return f"loss(x: real) {{ {body} }}\n"


def limits():
    """Each model with the words of its refusal, or None."""
    deep = 100_000
    nested = "nested more than"
    yield "#" * (5 << 20), "bytes long"
    for opening, closing in (
        "()",
        "[]",
        "{}",
        ("exp(", ")"),
        ("-", ""),
        ("x ** ", ""),
        ("not ", ""),
    ):
        yield loss(opening * deep + "x" + closing * deep), nested
    yield loss("if x > 0 { x } else " * deep + "{ x }"), nested
    yield loss("let " + "(" * deep + "a" + ")" * deep + " = x; a"), nested
    yield "param w: " + "(" * deep + "real" + ")" * deep + " = 1", nested
    yield loss("x" + ".0" * deep), nested
    yield "param w: real = 1" + " + 1" * deep, nested
    yield lines("const C{previous} = C{i}", deep) + f"const C{deep} = 1", nested
    yield (
        "fn f0(x) { x }\n" + lines("fn f{i}(x) {{ f{previous}(x) }}", 5000) + loss("f5000(x)"),
        nested,
    )
    chain = lines(
        "fn f{i}(n: T) -> real {{ f{previous}(n) + sum(f{i}(k) for k in n.items) }}", 5000
    )
    yield TREE + "fn f0(n: T) -> real { n.x }\n" + chain + "loss(t: T) { f5000(t) }", nested
    yield "fn f(x: real[f(1)]) { 1 }", nested

    doubling = lines("fn f{i}(x) {{ f{previous}(x) + f{previous}(2 * x) }}", 60)
    yield "fn f0(x) { x }\n" + doubling + loss("f60(x)"), "too large"
    yield "fn f0(x) { x }\n" + doubling + "const C = f60(1.0)", "too large"
    sweeps = lines(
        "fn f{i}(n: T, a: real) -> real {{ f{previous}(n, a + {i}) + f{previous}(n, 3 * a) }}", 60
    )
    start = TREE + "fn f0(n: T, a: real) -> real { a * n.x }\n"
    yield start + sweeps + "loss(t: T) { sum(f60(n, t.x) for n in nodes(t)) }", "too large"
    yield (
        loss("let a0 = x\n" + lines("let a{i} = (a{previous}, a{previous})", 60) + "x"),
        "a tuple holds",
    )
    yield (
        loss("let a0 = [x]\n" + lines("let a{i} = concat(a{previous}, a{previous})", 60) + "x"),
        "too large",
    )
    yield (
        "const C0 = eye(1000)\n" + lines("const C{i} = C{previous} + 1", 1000),
        "constants pass the limit",
    )
    yield loss("split(x * ones(1000000), 1000000).0"), "a tuple holds"
    yield loss("sum(concat(" + "x, " * 2000 + "))"), "too long"
    wide = "let a = (" + "x, " * 1000 + ")\n"
    yield loss(wide + "let b = a\n" * deep + "x"), "too large"

    yield "", None
    yield loss("(" * 190 + "x" + ")" * 190), None
    yield loss("x" + " + x" * 5000), None
    yield "param w: real[100000] = [" + "-0.5, " * 100_000 + "]\n" + loss("sum(w) * x"), None
    yield "loss(i: int) { match i { " + lines("{i} => {i}", 1000) + "_ => 0 } }", None
    # A node function is computed once for each node, however many calls there are.
    shared = lines("fn f{i}(n: T) -> real {{ f{previous}(n) + f{previous}(n) }}", 60)
    yield TREE + "fn f0(n: T) -> real { n.x }\n" + shared + "loss(t: T) { f60(t) }", None
    shared = lines("fn f{i}(n: T, m: T) -> real {{ f{previous}(n, m) * f{previous}(n, m) }}", 60)
    yield (
        TREE
        + "fn f0(n: T, m: T) -> real { n.x * m.x }\n"
        + shared
        + "loss(a: T, b: T) { f60(a, b) }",
        None,
    )


def damaged(folder, count):
    """Models with a few tokens dropped, swapped or taken from elsewhere."""
    generator = random.Random(0)
    texts = [re.sub("#.*", "", path.read_text()) for path in sorted(Path(folder).rglob("*.esp"))]
    models = [re.findall(r"\w+|[^\w ]+", text) for text in texts]
    for _ in range(count):
        tokens = list(generator.choice(models))
        for _ in range(generator.choice((1, 1, 2, 4))):
            place = generator.randrange(len(tokens))
            like = [
                token
                for token in generator.choice((tokens, *models))
                if token.isalnum() == tokens[place].isalnum()
            ]
            tokens[place] = generator.choice([*like, ""])
        yield " ".join(tokens), "any"


def fault(source, words, folder):
    Path(folder, "model.esp").write_text(source)
    command = ["espalier", "check", "model.esp"]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    refusal = re.search(
        r"^model\.esp:[1-9]\d*:[1-9]\d*: error: (?!'\w+\.\w+' op)(.*)", done.stderr, re.MULTILINE
    )
    if done.returncode == 0 and words in (None, "any"):
        return None
    if done.returncode == 1 and refusal and words and (words == "any" or words in refusal[1]):
        return None
    return (
        f"{source[:2000]}\nexpected {words}, got status {done.returncode} and {done.stderr[:300]}"
    )


def main(kind, *arguments):
    cases = limits() if kind == "limits" else damaged(arguments[0], int(arguments[1]))
    with tempfile.TemporaryDirectory() as folder:
        faults = list(filter(None, (fault(source, words, folder) for source, words in cases)))
    print(*faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
