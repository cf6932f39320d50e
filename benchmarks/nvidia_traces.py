#!/usr/bin/env python3
"""Plays NVIDIA's own hardware tests, as they are and with a spoiled result, and prints the counts.

A FOLDER is a checkout of nvdla/hw, or any part of one. A .cfg lies two levels below a folder that
is named after its configuration. It fails if a test gives a wrong result, if a spoiled one passes,
or if under 95% of those whose data files are present pass.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

LEAST_PASSING = 0.95


def code_of(trace: Path) -> str:
    return re.sub(r"(//|#).*", "", trace.read_text())


def data_files(trace: Path) -> list[str]:
    pattern = r'"([^"]+)"' if trace.suffix == ".cfg" else r"(?:load|dump)_mem\s+\S+\s+\S+\s+(\S+)"
    return re.findall(pattern, code_of(trace))


def play(simulator: str, trace: Path, config: str) -> subprocess.CompletedProcess[str]:
    command = [simulator, "--play", str(trace), "--config", config]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def spoil(trace: Path, folder: Path) -> Path:
    """A copy in which one bit of the checksum, or of the expected bytes, is wrong."""

    def flip(found: re.Match[str]) -> str:
        return f"{found[1]}{int(found[2], 16) ^ 1:#04x}"

    code = code_of(trace)
    golden = re.findall(r"dump_mem\s+\S+\s+\S+\s+(\S+)", code)
    for name in set(data_files(trace)):
        if name in golden:
            (folder / name).write_text(re.sub(r"(?m)^( ?)(0x\w\w)", flip, (trace.parent / name).read_text(), count=1))
        else:
            (folder / name).symlink_to((trace.parent / name).resolve())
    (folder / trace.name).write_text(re.sub(r"(check_crc\(.*,\s*)(0x\w+)", flip, code, count=1))
    return folder / trace.name


def outcome_of(simulator: str, trace: Path, config: str) -> str:
    if not all((trace.parent / name).exists() for name in data_files(trace)):
        return "without data"
    run = play(simulator, trace, config)
    if run.returncode:
        print(next((line for line in run.stderr.splitlines() if not line.startswith("warning")), trace))
        return "refused" if run.returncode == 2 else "wrong"
    with tempfile.TemporaryDirectory() as folder:
        if play(simulator, spoil(trace, Path(folder)), config).returncode != 1:
            print(f"{trace}: does not fail when it is spoiled")
            return "wrong"
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", metavar="NVDLA_SIM")
    parser.add_argument("folders", metavar="FOLDER", nargs="+", type=Path)
    arguments = parser.parse_args()

    counts: dict[str, Counter[str]] = {}
    for trace in sorted(path for folder in arguments.folders for path in folder.resolve().rglob("*")):
        if trace.suffix in (".cfg", ".txn") and re.search("check_crc|dump_mem", code_of(trace)):
            config = trace.parent.parent.name if trace.suffix == ".cfg" else "nv_full"
            counts.setdefault(config, Counter())[outcome_of(arguments.simulator, trace, config)] += 1
    total = sum(counts.values(), Counter[str]())
    outcomes = ["passed", "refused", "wrong", "without data"]
    print(f"{'':20}", *(f"{outcome:>12}" for outcome in outcomes))
    for config, count in [*counts.items(), ("all", total)]:
        print(f"{config:20}", *(f"{count[outcome]:12}" for outcome in outcomes))
    played = total.total() - total["without data"]
    return 1 if played == 0 or total["wrong"] or total["passed"] < LEAST_PASSING * played else 0


if __name__ == "__main__":
    sys.exit(main())
