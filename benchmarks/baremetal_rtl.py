#!/usr/bin/env python3
"""Drive RTL with the bare-metal code of test folders, and compare every raw output byte with the simulator's.

The RTL is any command that answers as `nvdla-sim --serve` does, and fails if an assertion fires.
Each folder is calibrated on its own inputs. One that only compiles with the fallback gets it.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from int8_tools import parser_with_dlac


def raw_outputs(folder: Path) -> dict[str, bytes]:
    """Of the device: with a fallback, each part's."""
    files = list(folder.glob("model_*_output_*.bin")) or folder.glob("output_*.bin")
    return {file.name: file.read_bytes() for file in files}


def outcome(dlac: Path, case: Path, config: str, rtl: str, folder: Path) -> str:
    def attempt(*arguments: object, **variables: str) -> subprocess.CompletedProcess[str]:
        command = [*map(str, (dlac, *arguments)), "--threads=1"]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)

    model, table = case / "model.onnx", folder / "table.json"
    settings = json.loads((case / "case.json").read_text()) if (case / "case.json").exists() else {}
    shapes = [
        f"--input-shape={name}={'x'.join(map(str, sizes))}" for name, sizes in settings.get("input_shapes", {}).items()
    ]
    if attempt("calibrate", model, *shapes, "--data", case, "-o", table).returncode:
        return "refused"
    inputs = sorted((case / "test_data_set_0").glob("input_*.pb"), key=lambda path: int(path.stem[6:]))
    run = ["run", model, "--config", config, "--runtime=baremetal", "--calibration", table, "--output-dir", folder]
    run += ["--input", *inputs]
    simulator = f"'{dlac.with_name('nvdla-sim')}' --strict --runtime baremetal"
    for fallback in "none", "c":
        # A run that stops for its accuracy has still left the buffers.
        attempt(*run, "--fallback", fallback, "--keep", folder / fallback, "--runner", simulator)
        expected = raw_outputs(folder / fallback)
        if expected and (fallback == "none" or any(name.startswith("model_") for name in expected)):
            result = attempt(*run, "--fallback", fallback, "--keep", folder / "rtl", DLAC_SIMULATOR=rtl)
            if raw_outputs(folder / "rtl") != expected:
                print(f"{case.name}: {result.stderr.strip() or 'other bytes'}", flush=True)
                return "different"
            return "equal" if fallback == "none" else "equal with the fallback"
    return "refused"


def main() -> int:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders in ONNX's backend-test layout")
    parser.add_argument("--rtl", metavar="COMMAND", required=True)
    parser.add_argument("--config", default="nv_small", help="default: %(default)s")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            result = outcome(args.dlac.resolve(), case, args.config, args.rtl, Path(folder))
        counts[result] += 1
        print(f"{case.name:40} {result}", flush=True)
    print(", ".join(f"{count} {result}" for result, count in counts.most_common()))
    return int(counts["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
