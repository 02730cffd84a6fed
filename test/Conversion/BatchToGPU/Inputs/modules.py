"""Validates each SPIR-V module in a binary, where it follows its length: BINARY VALIDATOR."""

import re
import struct
import subprocess
import sys
from pathlib import Path

blob = Path(sys.argv[1]).read_bytes()
header = struct.pack("<II", 0x07230203, 0x00010200)
starts = [found.start() for found in re.finditer(re.escape(header), blob)]
assert len(starts) > 5, starts
for start in starts:
    (size,) = struct.unpack_from("<Q", blob, start - 8)
    subprocess.run([sys.argv[2], "-"], input=blob[start : start + size], check=True)
