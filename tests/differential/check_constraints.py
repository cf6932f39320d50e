"""Compiles random graphs, and fails if one keeps the target's constraints and still does not compile.

Such a graph would be refused even with --fallback c, since the constraints decide what goes to the CPU.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from check_ranges import write_model
from make_cases import OPSETS, grow, write_case
from wide_layers import draw_case

TABLE = ["--calibration", "table.json"]
VARIANTS = {
    "fp16": [],
    "fp16-table": [*TABLE, "--descriptors", "2018"],
    "int8": [*TABLE, "--precision", "int8"],
    "nv_small": [*TABLE, "--config", "nv_small"],
    "c": ["--target", "c"],
}
OUTCOMES = ["compiled", "constraint", "late"]


def write_graph(seed, folder):
    """Ordinary graphs and those of wide ranges take turns. Returns the folder of samples."""
    if seed % 2:
        with np.errstate(all="ignore"):
            write_model([draw_case(seed)], folder)
        return "samples"
    write_case([grow(seed, OPSETS[seed % len(OPSETS)])], folder)
    return "."


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dlac", type=lambda path: Path(path).resolve())
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()

    def dlac(folder, command, *words):
        return subprocess.run(
            [arguments.dlac, command, "model.onnx", *words], cwd=folder, capture_output=True, text=True
        )

    tallies = {variant: Counter() for variant in VARIANTS}
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.count):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            has_table = dlac(folder, "calibrate", "--data", write_graph(seed, folder), "-o", TABLE[1]).returncode == 0
            for variant, options in VARIANTS.items():
                if TABLE[0] in options and not has_table:
                    continue
                run = dlac(folder, "compile", *options, "-o", variant)
                outcome = "compiled"
                if run.returncode:
                    is_constraint = run.returncode == 2 and "these nodes are not supported" in run.stderr
                    if is_constraint:
                        run = dlac(folder, "compile", *options, "--fallback", "c", "-o", variant)
                    outcome = "late" if run.returncode else "constraint"
                tallies[variant][outcome] += 1
                if outcome == "late":
                    print(f"seed {seed}, {' '.join(run.args[3:])}: {run.stderr.strip()}", flush=True)

    print(" " * 10 + "".join(f"{outcome:>11}" for outcome in OUTCOMES))
    for variant, tally in tallies.items():
        print(f"{variant:10}" + "".join(f"{tally[outcome]:11}" for outcome in OUTCOMES))
    return int(any(tally["late"] or not tally["compiled"] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
