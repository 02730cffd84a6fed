#!/usr/bin/env python3
"""Stands in for `espalier`, and runs each command in an executable built for it.

It builds one for each model, precision and -D, with the tool that ESPALIER names, and keeps them
in the folder that EXECUTABLES names.
"""

import argparse
import hashlib
import os
import subprocess
import sys
from pathlib import Path

command, model, *flags = sys.argv[1:]
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("-D", action="append", default=[])
parser.add_argument("--precision")
compiling, flags = parser.parse_known_args(flags)
build_flags = [flag for define in compiling.D for flag in ("-D", define)]
if compiling.precision:
    build_flags += ["--precision", compiling.precision]

key = hashlib.sha256(repr((Path(model).read_bytes(), build_flags)).encode())
executable = Path(os.environ["EXECUTABLES"], key.hexdigest())
if not executable.exists():
    build = [os.environ["ESPALIER"], "build", model, "-o", executable, *build_flags]
    if status := subprocess.call(build):
        sys.exit(status)
os.execv(executable, [executable, command, *flags])
