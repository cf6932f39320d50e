#!/usr/bin/env python3
"""Print a hash of each file that dlac emits for some models, on each target and precision.

A change that is meant to keep the behaviour leaves every line as it was:

    scripts/hash_outputs.py OLD/dlac CASE... > before.txt
    scripts/hash_outputs.py build/bin/dlac CASE... | diff before.txt -
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TABLE = "table.json"
VARIANTS = {
    "fp16": ["--precision", "fp16"],
    "fp16-table": ["--precision", "fp16", "--calibration", TABLE],
    "int8": ["--precision", "int8", "--calibration", TABLE],
    "nv_small": ["--config", "nv_small", "--calibration", TABLE],
    "nv_small-no-table": ["--config", "nv_small"],
    "fallback": ["--fallback", "c", "--cpu", "avx2"],
    "c-avx2": ["--target", "c", "--cpu", "avx2"],
    "c-avx512": ["--target", "c", "--cpu", "avx512"],
    "c-size": ["--target", "c", "--cpu", "generic", "--optimize", "size"],
}
REFUSED = 2


def shape_options(case: Path) -> list[str]:
    described = case / "case.json"
    shapes = json.loads(described.read_text()).get("input_shapes", {}) if described.exists() else {}
    return [f"--input-shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items()]


def hash_case(case: Path, args: argparse.Namespace) -> list[str]:
    lines = []
    with tempfile.TemporaryDirectory() as scratch:

        def emit(variant: str, command: str, options: list[str], output: str) -> None:
            words = [str(args.dlac.resolve()), command, str(case.resolve() / "model.onnx"), *options, "-o", output]
            status = subprocess.run(words, cwd=scratch, capture_output=True).returncode
            if status:
                lines.append(f"{case.name} {variant} {'refused' if status == REFUSED else f'status {status}'}")
                return
            path = Path(scratch, output)
            for file in [path] if path.is_file() else sorted(path.iterdir()):
                with file.open("rb") as stream:
                    digest = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
                lines.append(f"{case.name} {variant} {file.name} {digest}")
                if args.keep and file.suffix not in (".weights", ".nvdla"):
                    (args.keep / case.name / variant).mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, args.keep / case.name / variant)

        if any(TABLE in VARIANTS[variant] for variant in args.variants):
            emit("calibrate", "calibrate", ["--data", str(case.resolve())], TABLE)
        for variant in args.variants:
            output = variant if "--cpu" in VARIANTS[variant] else f"{variant}/model.nvdla"
            emit(variant, "compile", VARIANTS[variant] + shape_options(case), output)
            shutil.rmtree(Path(scratch, variant), ignore_errors=True)
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dlac", type=Path)
    parser.add_argument("cases", type=Path, nargs="+", help="folders in ONNX's backend-test layout")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--keep", type=Path, help="a folder for the text files, to see how they differ")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    with ThreadPoolExecutor(args.jobs) as pool:
        for lines in pool.map(lambda case: hash_case(case, args), sorted(args.cases)):
            print(*lines, sep="\n", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
