"""Runs one command against caches in bad states, in a folder that has sum.esp and its data."""

import os
import subprocess
from pathlib import Path

cache = Path("cache")


def start(folder=cache, **environment):
    return subprocess.Popen(
        ["espalier", "grad", "sum.esp", "sums.jsonl", "--json"],
        env={**os.environ, "ESPALIER_CACHE_DIR": str(folder), **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    warning, output = process.communicate(timeout=60)[0].split("\n", 1)
    assert "'w', which was never trained" in warning, warning
    assert output == '{"loss": 5, "gradients": {"w": 12}}\n', output
    assert process.returncode == 0


def contents():
    return {path: path.read_bytes() for path in cache.iterdir()}


# Several processes fill it at once, and leave nothing but the entries.
for process in [start() for _ in range(4)]:
    finish(process)
good = contents()
assert len(good) == 2


def flip(path, place):
    data = bytearray(good[path])
    data[place] ^= 1
    path.write_bytes(data)


def replace(path, make):
    path.unlink()
    make(path)


mine = Path("mine")
mine.write_text("precious")
for damage in [
    lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(good[path][:-1]),
    lambda path: flip(path, 0),
    lambda path: flip(path, len(good[path]) // 2),
    lambda path: path.write_bytes(next(good[other] for other in good if other != path)),
    lambda path: replace(path, os.mkfifo),
    lambda path: replace(path, Path.mkdir),
    lambda path: replace(path, lambda link: link.symlink_to(mine.resolve())),
]:
    for path in good:
        damage(path)
    finish(start())
    assert contents() == good, "the entries were not made again"

finish(start(mine))
finish(start(mine / "below"))
assert mine.read_text() == "precious"

# Beyond its size it drops the entries that were used longest ago, and no other file.
schema, program = sorted(good, key=lambda path: len(good[path]))
old, recent, notes = cache / "old.espalier-cache", cache / "new.espalier-cache", cache / "notes"
for time, path in enumerate([schema, notes, old, recent]):
    if path != schema:
        path.write_bytes(bytes(600_000))
    os.utime(path, (time, time))
program.unlink()
finish(start(ESPALIER_CACHE_MIB="1"))
assert set(cache.iterdir()) == {schema, program, recent, notes}
