"""Checks that `espalier check` refuses each model of a file, at the place and in the words given.

    refusals.py FILE

Lines of `#---` divide the file. The first part is put before each of the others. In a part, a
line `#   ^ error: TEXT` says that the error is on the source line above, at the caret's column,
and holds TEXT; likewise for `note` and `warning`. `#< error: TEXT` is for the first column. A
line `# flags: ...` adds flags.
"""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

MARK = re.compile(r"# *[\^<] (error|note|warning): (.*)")


def expectations(source):
    above = 0
    for number, line in enumerate(source.splitlines(), 1):
        if mark := MARK.match(line):
            column = 1 if line.startswith("#<") else line.index("^") + 1
            yield f"model.esp:{above}:{column}: {mark[1]}: ", mark[2]
        else:
            above = number


def fault(source, folder):
    Path(folder, "model.esp").write_text(source)
    flags = shlex.split(" ".join(re.findall(r"^# flags: (.*)", source, re.MULTILINE)))
    command = ["espalier", "check", "model.esp", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    expected = list(expectations(source))
    lines = done.stderr.splitlines()
    found = all(
        any(line.startswith(at) and text in line for line in lines) for at, text in expected
    )
    status = 1 if any("error" in at for at, _ in expected) else 0
    if expected and found and done.returncode == status:
        return None
    return f"expected {expected}, got status {done.returncode} and\n{done.stderr}"


def main(path):
    common, *parts = Path(path).read_text().split("#---\n")
    with tempfile.TemporaryDirectory() as folder:
        faults = list(filter(None, (fault(common + part, folder) for part in parts)))
    print(*faults, f"{len(parts) - len(faults)} of {len(parts)} as expected", sep="\n")
    return 1 if faults or not parts else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
