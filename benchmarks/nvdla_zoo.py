#!/usr/bin/env python3
"""Run `dlac test` and `dlac verify` for NVDLA on the zoo, and write the support table.

Options that this script does not know go to dlac, such as -O0 or --descriptors 2018.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
HEADER = """\
# Models that run on NVDLA

Each runs on nv_full with no fallback, in fp16 unless it is quantised. `test` compares the outputs with ONNX Runtime's,
and `verify` holds each layer to a bound of its own.
This page is written by `benchmarks/nvdla_zoo.py ZOO --output docs/nvdla-models.md`.

| Model | test | Error | Bound | verify | Constants, MB | Pool, MB |
|---|---|--:|--:|---|--:|--:|
"""


@dataclass
class Row:
    name: str
    passed: bool
    line: str


def check(dlac: Path, options: list[str], folder: Path, bound: float) -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch) / "run.json"
        test = subprocess.run([dlac, "test", folder, "--save", saved, *options], capture_output=True, text=True)
        result: dict[str, Any] = json.loads(saved.read_text())["results"][0] if saved.exists() else {}
    image = folder / "test_data_set_0/input_0.pb"
    verify = subprocess.run(
        [dlac, "verify", folder / "model.onnx", "--input", image, *options], capture_output=True, text=True
    )
    for run in (test, verify):
        if run.returncode != 0:
            print(f"{folder.name}:", *(run.stdout + run.stderr).splitlines()[-3:], sep="\n  ", file=sys.stderr)
    cells = [
        folder.name,
        "pass" if test.returncode == 0 else "FAIL",
        f"{result.get('error', float('nan')):.4f}",
        f"{bound:.4f}",
        "pass" if verify.returncode == 0 else "FAIL",
        *(f"{result.get(key, 0) / 1e6:.2f}" for key in ("weight_bytes", "working_bytes")),
    ]
    row = Row(folder.name, test.returncode == verify.returncode == 0, f"| {' | '.join(cells)} |\n")
    print(row.line, end="", flush=True)
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("zoo", type=Path, help="the folder that zoo/make_zoo.py wrote")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="default: all")
    parser.add_argument("--output", type=Path, metavar="FILE", help="where to write the table")
    parser.add_argument("--jobs", type=int, default=1, help="models to run at once")
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    args, options = parser.parse_known_args()

    facts = json.loads((ROOT / "zoo/models.json").read_text())["models"]
    names = args.models or list(facts)
    if missing := [name for name in names if name not in facts or not (args.zoo / name).is_dir()]:
        parser.error(f"{args.zoo} lacks {', '.join(missing)}; make them with zoo/make_zoo.py")

    def run(name: str) -> Row:
        return check(args.dlac, options, args.zoo / name, facts[name]["fp16_tolerance"])

    start = time.monotonic()
    with ThreadPoolExecutor(args.jobs) as pool:
        # Small models first, so that a fault shows early.
        rows = list(pool.map(run, sorted(names, key=lambda name: facts[name]["macs"])))
    if args.output:
        args.output.write_text(HEADER + "".join(row.line for row in sorted(rows, key=lambda row: row.name)))
    passed = sum(row.passed for row in rows)
    print(f"{passed} of {len(rows)} pass, in {time.monotonic() - start:.0f} s")
    return 0 if passed == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
