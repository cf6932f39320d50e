#!/usr/bin/env python3
"""Counts the cycles of whole networks on NVDLA's RTL, for dlac's loadable and for NVIDIA's.

Both run under dlac's bare-metal driver on SERVER, which is as for rtl_cycles.py. This fails unless the RTL gives the
simulator's bytes for dlac's loadable, and unless that takes at most RATIO of the cycles of NVIDIA's. Options that this
script does not know go to dlac, such as --pipeline=off.
"""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from rtl_cycles import call, count_on_rtl


def measure(args: argparse.Namespace, options: list[str], network: list[str], folder: Path) -> bool:
    model, samples, theirs, most = network
    ours, table, timing = folder / "dlac.nvdla", folder / "table.json", folder / "timing.json"
    system = ["--config", args.config, "--memory-latency", args.memory_latency]
    call(args.dlac, "calibrate", model, "--data", samples, "-o", table)
    call(args.dlac, "compile", model, "--calibration", table, *system, *options, "-o", ours)
    cycles, their_cycles = (
        count_on_rtl(args.dlac, args.server.resolve(), loadable, args.config, args.memory_latency)
        for loadable in (ours, Path(shutil.copy(theirs, folder / "nvidia.nvdla")))
    )

    board = ours.with_suffix("")
    inputs = [word for path in sorted(board.glob("input*")) for word in ("--input", path)]
    results = ["--output-prefix", folder / "expected", "--timing-json", timing]
    call(args.dlac.with_name("nvdla-sim"), ours, "--strict", *system, *inputs, *results)
    is_equal = (board / "output0.bin").read_bytes() == (folder / "expected0.bin").read_bytes()
    estimate, ratio = json.loads(timing.read_text())["cycles"], cycles / their_cycles
    verdict = "equal" if is_equal else "DIFFERENT"
    print(
        f"| {Path(model).stem} | {their_cycles:,} | {cycles:,} | {ratio:.3f} | {estimate:,} | {verdict} |", flush=True
    )
    return is_equal and ratio <= float(most)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("server", type=Path)
    parser.add_argument(
        "--network",
        nargs=4,
        action="append",
        required=True,
        metavar=("MODEL", "SAMPLES", "LOADABLE", "RATIO"),
        help="a model with one output, data to calibrate it on, and NVIDIA's loadable of it; may be repeated",
    )
    parser.add_argument("--dlac", type=Path, default=Path("build/bin/dlac"), help="default: build/bin/dlac")
    parser.add_argument("--config", default="nv_small", help="what the RTL was built as; default: nv_small")
    parser.add_argument("--memory-latency", type=int, default=32, metavar="CYCLES", help="default: 32")
    args, options = parser.parse_known_args()
    print("| Model | NVIDIA's cycles | dlac's | Ratio | The simulator's estimate | Bytes |\n|---|--:|--:|--:|--:|---|")
    holds = []
    for network in args.network:
        with tempfile.TemporaryDirectory() as folder:
            holds.append(measure(args, options, network, Path(folder)))
    return int(not all(holds))


if __name__ == "__main__":
    sys.exit(main())
