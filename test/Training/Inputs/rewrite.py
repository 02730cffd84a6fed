"""Damages the weights `w` of MODEL, and rewrites them as other programs do."""

import json
import math
import subprocess
import sys
from pathlib import Path

import safetensors
import safetensors.numpy


def evaluate(blob):
    Path("changed").write_bytes(blob)
    command = ["espalier", "eval", sys.argv[1], "train.txt", "--weights", "changed", "--json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_zero_head(blob):
    """With Y zero, every node's loss is log 3."""
    done = evaluate(blob)
    assert done.returncode == 0 and not done.stderr, done
    nodes = Path("train.txt").read_text().count("(") / 10
    assert math.isclose(json.loads(done.stdout)["loss"], nodes * math.log(3), rel_tol=1e-5)


whole = Path("w").read_bytes()
start = 8 + int.from_bytes(whole[:8], "little")
header = json.loads(whole[8:start])
for name, tensor in header.items():
    if name != "__metadata__":
        place = start + tensor["data_offsets"][1] - 2
        done = evaluate(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert done.returncode == 1 and "changed: error: the file is damaged" in done.stderr, name

tensors = safetensors.numpy.load(whole)
tensors["Y"] = 0 * tensors["Y"]
with safetensors.safe_open("w", "numpy") as file:
    check_zero_head(safetensors.numpy.save(tensors, file.metadata()))

begin, end = header["Y"]["data_offsets"]
data = whole[start : start + begin] + bytes(end - begin) + whole[start + end :]
for separators in (",", ":"), (", ", ": "):
    text = json.dumps(header, separators=separators).encode()
    text += b" " * (-len(text) % 8)
    check_zero_head(len(text).to_bytes(8, "little") + text + data)

# A header that was changed in place may have been edited or damaged.
done = evaluate(whole.replace(b"w1", b"W1", 1))
assert done.returncode == 0 and "changed: warning: the header" in done.stderr, done
