"""Fail unless each pass that `dlac-opt --help` lists on standard input has a test of its own."""

import re
import sys
from pathlib import Path


def is_tested(name: str, folder: Path) -> bool:
    """Whether some NAME.test runs the pass by its name, and gives FileCheck something to check."""
    for test in folder.rglob(f"{name}.test"):
        text = test.read_text()
        lists = re.findall(r"^// RUN: .*--passes (\S+).*\| (?:%check|FileCheck)", text, re.MULTILINE)
        if any(name in re.split(r",|\.\.", passes) for passes in lists) and "// CHECK" in text:
            return True
    return False


def main() -> int:
    listing = sys.stdin.read().split("Usage:")[0]
    names = re.findall(r"^  ([a-z][a-z0-9-]*) +\S", listing, re.MULTILINE)
    missing = [name for name in names if not is_tested(name, Path(sys.argv[1]))]
    for name in missing:
        print(f"the pass {name} needs a test: add {name}.test under tests/lit")
    return 1 if missing or not names else 0


if __name__ == "__main__":
    sys.exit(main())
