"""Reads a safetensors file. As a script, prints its metadata and its tensors."""

import json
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


if __name__ == "__main__":
    texts, arrays = read(sys.argv[1])
    for key, text in sorted(texts.items()):
        print(f"{key}: {text}")
    for key, values in sorted(arrays.items()):
        print(key, "=", *(f"{x:g}" for x in values))
