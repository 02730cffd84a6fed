"""The `espalier` command of a wheel, which hands over to the real one."""

import os
import signal
import sys

from espalier._capi import PACKAGE, Error, compiler


def main() -> None:
    try:
        compiler()  # The tool needs the same LLVM, and could not say what to install.
    except Error as error:
        sys.exit(f"espalier: {error}")
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PACKAGE / "bin" / "espalier", ["espalier", *sys.argv[1:]])


if __name__ == "__main__":
    main()
