#!/usr/bin/env python3
"""Estimate int8 MobileNet-v2 and ResNet-50 on nv_large at 5 GB/s with and without SRAM, by compiler and simulator.

Each build also runs once. This fails if SRAM changes a byte of the output, or if with 2 MiB either estimate is above
0.5 of that without SRAM for MobileNet-v2, or 0.65 for ResNet-50.
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

from int8_tools import call, parser_with_dlac

MOST_RATIOS = {"pytorch-mobilenet_v2": 0.5, "pytorch-resnet50": 0.65}
SYSTEM = ["--config", "nv_large", "--runtime", "baremetal", "--bandwidth", "5"]


def measure(dlac: Path, case: Path, options: list[object], folder: Path) -> tuple[list[int], int, bytes]:
    """Gives both estimates, the bytes that pass DRAM, and the raw output."""
    simulator, timing = dlac.with_name("nvdla-sim"), folder / "timing.json"
    source = [case / "model.onnx", *SYSTEM, *options]
    total = re.findall(r"(\d+) .* total\n", call(dlac, "bench", *source))[-1]
    runner = shlex.join([str(simulator), "--strict", "--threads", "1"])
    image = case / "test_data_set_0/input_0.pb"
    call(dlac, "run", *source, "--input", image, "--runner", runner, "--keep", folder, "--output-dir", folder)
    call(simulator, folder / "model.nvdla", *SYSTEM, "--timing-json", timing)
    report = json.loads(timing.read_text())
    return [int(total), report["cycles"]], report["dram_bytes"], (folder / "output_0.bin").read_bytes()


def main() -> int:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("zoo", type=Path, help="a folder that holds " + " and ".join(MOST_RATIOS))
    parser.add_argument("--sizes", nargs="+", default=["2MiB", "512KiB"], help="default: %(default)s")
    args = parser.parse_args()
    holds = True
    print(f"{'model':22} {'SRAM':>7} {'compiler':>16} {'simulator':>16} {'DRAM bytes':>11}  output")
    for name, most_ratio in MOST_RATIOS.items():
        with tempfile.TemporaryDirectory() as scratch:
            case, table = args.zoo / name, Path(scratch) / "table.json"
            call(args.dlac, "calibrate", case / "model.onnx", "--data", case, "-o", table, "--threads", 1)
            results = {
                size: measure(args.dlac, case, ["--calibration", table, "--sram", size], Path(scratch) / size)
                for size in ["0", *args.sizes]
            }
        baselines, _, expected = results["0"]
        for size, (estimates, dram_bytes, output) in results.items():
            ratios = [cycles / baseline for cycles, baseline in zip(estimates, baselines, strict=True)]
            columns = [f"{cycles:10} {ratio:.3f}" for cycles, ratio in zip(estimates, ratios, strict=True)]
            print(f"{name:22} {size:>7}", *columns, f"{dram_bytes:11} ", "equal" if output == expected else "DIFFERENT")
            holds &= output == expected and (size != "2MiB" or max(ratios) <= most_ratio)
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
