#!/usr/bin/env python3
"""Runs ONNX's backend tests, and fails unless just the listed ones are left, in the listed way.

A listed test that passes is a failure too, so the list can only shrink. The share that passes leaves out the tests
under a heading that ends in "(not counted)".
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

LEAST_PASSING_SHARE = 0.99


def read_left(path: Path) -> dict[str, str]:
    """The heading of each test that does not pass. A heading is "OUTCOME: reason"; its tests are indented."""
    headings = {}
    heading = ""
    for line in path.read_text().splitlines():
        if line.startswith(" "):
            headings[line.strip()] = heading
        elif line and not line.startswith("#"):
            heading = line
    return headings


def run_tests(arguments: argparse.Namespace, *words: str) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "run.json"
        command = [arguments.dlac, "test", "--target", arguments.target, "--jobs", str(arguments.jobs)]
        run = subprocess.run([*command, "--save", str(saved), *words], capture_output=True, text=True)
        if not saved.exists():
            sys.exit(run.stderr)
        return json.loads(saved.read_text())["results"]


def passes_with_bound(arguments: argparse.Namespace, result: dict[str, str]) -> bool:
    if "add --max-data-dim" not in result["message"]:
        return False
    folder = next(path for suite in arguments.suites for path in Path(suite).rglob(result["name"]))
    return run_tests(arguments, str(folder), "--max-data-dim", "64")[0]["outcome"] == "PASS"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", help="folders of tests")
    parser.add_argument("--left", type=Path, required=True, help="the list of tests that do not pass")
    parser.add_argument("--dlac", default="build/bin/dlac")
    parser.add_argument("--target", default="reference")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    left = read_left(arguments.left)
    results = run_tests(arguments, *arguments.suites)
    problems = [f"{name}: listed, but there is no such test" for name in left.keys() - {r["name"] for r in results}]
    for result in results:
        if passes_with_bound(arguments, result):
            result["outcome"] = "BOUNDED"
        wanted = left.get(result["name"], "PASS").split(":")[0]
        if result["outcome"] != wanted:
            problems.append(f"{result['name']}: {result['outcome']} in place of {wanted}. {result['message']}")
    passed = sum(result["outcome"] == "PASS" for result in results)
    counted = len(results) - sum(heading.endswith("(not counted)") for heading in left.values())
    if passed < LEAST_PASSING_SHARE * counted:
        problems.append(f"fewer than {LEAST_PASSING_SHARE:.0%} pass")
    share = f"{passed / counted:.1%} of the {counted} that count"
    print(*problems, f"{passed} of {len(results)} pass on {arguments.target}: {share}", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
