"""Runs a command on the mock driver once for each function that it calls, with that one failing.

fail_each_call.py MOCK_FOLDER COMMAND...
"""

import os
import subprocess
import sys
from pathlib import Path

# Giving back has nobody to report to.
QUIET = {"cuMemFree", "cuMemFreeHost", "cuModuleUnload"}


def run(**settings: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"LD_LIBRARY_PATH": sys.argv[1]} | settings
    return subprocess.run(sys.argv[2:], env=environment, capture_output=True, text=True)


run(MOCK_CUDA_LOG="calls").check_returncode()
called = {line.split()[0] for line in Path("calls").read_text().splitlines()}
called |= {"cuCtxPushCurrent", "cuCtxPopCurrent"}
for name in sorted(called):
    done = run(MOCK_CUDA_FAIL=name)
    wanted = (0, False) if name in QUIET else (1, True)
    assert (done.returncode, "CUDA_ERROR_UNKNOWN" in done.stdout) == wanted, (name, done)
print(len(called - QUIET), "functions failed in turn, each with an error")
