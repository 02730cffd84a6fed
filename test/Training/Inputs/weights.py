"""Reads a safetensors file. As a script, prints its metadata and its tensors.

Given two files, it checks that their parameters are the same but for rounding.
"""

import json
import math
import struct
import sys
from pathlib import Path


def read(path):
    blob = Path(path).read_bytes()
    start = 8 + int.from_bytes(blob[:8], "little")
    header = json.loads(blob[8:start])
    metadata = header.pop("__metadata__", {})
    tensors = {}
    for name, tensor in header.items():
        begin, end = tensor["data_offsets"]
        code = {"F32": "<f", "F64": "<d"}[tensor["dtype"]]
        tensors[name] = [x for (x,) in struct.iter_unpack(code, blob[start + begin : start + end])]
    return metadata, tensors


def compare(path, other):
    ours, theirs = read(path)[1], read(other)[1]
    for name in ours.keys() | theirs.keys():
        if not name.startswith("state."):
            for x, y in zip(ours[name], theirs[name], strict=True):
                assert math.isclose(x, y, rel_tol=1e-4, abs_tol=1e-6), (name, x, y)


if __name__ == "__main__" and len(sys.argv) == 3:
    compare(*sys.argv[1:])
elif __name__ == "__main__":
    texts, arrays = read(sys.argv[1])
    for key, text in sorted(texts.items()):
        print(f"{key}: {text}")
    for key, values in sorted(arrays.items()):
        print(key, "=", *(f"{x:g}" for x in values))
