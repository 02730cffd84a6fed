"""Sums up lit's JSON report in one line, and fails unless tests ran and none of them failed."""

import json
import sys
from pathlib import Path

PASSED = {"PASS", "FLAKYPASS"}
SKIPPED = {"UNSUPPORTED", "SKIPPED", "XFAIL"}


def outcomes(report: Path) -> list[str]:
    """Each chosen test's result. With no report lit itself has failed, which counts as one."""
    if not report.exists():
        return ["FAIL"]
    codes = [test["code"] for test in json.loads(report.read_text())["tests"]]
    return [code for code in codes if code != "EXCLUDED"]


def main() -> int:
    codes = outcomes(Path(sys.argv[1]))
    passed = sum(code in PASSED for code in codes)
    skipped = sum(code in SKIPPED for code in codes)
    failed = len(codes) - passed - skipped
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
