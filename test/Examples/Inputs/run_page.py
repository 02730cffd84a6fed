"""Follows a page of the docs in a fresh folder, as its reader would, up to any "Real data" section.

A code block is saved as a file if the line before it ends in `NAME`: . An `sh` block is run. A
`json` or `text` block straight after it is what it must print: the JSON to two digits, the text as
a part of its output. A command marked `# fails` must exit with status 1.
"""

import argparse
import json
import math
import re
import shutil
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r"^(?P<lead>[^\n]*)\n\n```(?P<kind>\w*)\n(?P<text>.*?)^(?=```$)", re.M | re.S)


def agrees(want, got):
    if isinstance(want, dict):
        return isinstance(got, dict) and all(k in got and agrees(want[k], got[k]) for k in want)
    if isinstance(want, list):
        return isinstance(got, list) and len(want) == len(got) and all(map(agrees, want, got))
    if isinstance(want, int | float) and isinstance(got, int | float):
        return math.isclose(want, got, rel_tol=0.01, abs_tol=0.005)
    return want == got


def run(commands, folder):
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", commands], cwd=folder, capture_output=True, text=True
    )
    if done.returncode != int("# fails" in commands):
        sys.exit(f"exit status {done.returncode} from:\n{commands}\n{done.stderr}")
    return done


def shows(kind, text, done):
    if kind == "text":
        return text in done.stdout + done.stderr
    want, got = ([json.loads(line) for line in part.splitlines()] for part in (text, done.stdout))
    return agrees(want, got)


def follow(page, folder):
    done = None
    for block in BLOCK.finditer(page.partition("\n## Real data")[0]):
        lead, kind, text = block.group("lead", "kind", "text")
        if name := re.search(r"`([\w.-]+\.\w+)`:$", lead):
            (folder / name[1]).write_text(text)
        elif kind == "sh":
            done = run(text, folder)
        elif lead == "```" and not shows(kind, text, done):
            sys.exit(f"the page shows:\n{text}but the command prints:\n{done.stdout}{done.stderr}")
    if done is None:
        sys.exit("the page has no commands")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("folder", type=Path, help="made afresh")
    parser.add_argument("--copy", type=Path, help="a folder to start from")
    args = parser.parse_args()
    shutil.rmtree(args.folder, ignore_errors=True)
    args.folder.mkdir(parents=True)
    if args.copy:
        stale = shutil.ignore_patterns("*.safetensors")
        shutil.copytree(args.copy, args.folder, ignore=stale, dirs_exist_ok=True)
    follow(args.page.read_text(), args.folder)


if __name__ == "__main__":
    main()
