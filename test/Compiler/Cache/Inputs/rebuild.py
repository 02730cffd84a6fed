"""Copies a program with one bit of its build ID changed, as if it had been built again."""

import struct
import sys
from pathlib import Path

program = bytearray(Path(sys.argv[1]).read_bytes())
program[program.index(struct.pack("<I", 3) + b"GNU\0") + 8] ^= 1
copy = Path(sys.argv[2])
copy.write_bytes(program)
copy.chmod(0o755)
