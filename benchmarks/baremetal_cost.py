#!/usr/bin/env python3
"""Compare the bare-metal code of loadables with NVIDIA's firmware: in size, and with --rtl in cycles.

The RTL answers as `nvdla-sim --serve` does, and prints "cycles N" when it ends: those from the first register access
to the last. The firmware takes nvdla-sim's arguments, and drives the command in DLAC_SIMULATOR.
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from int8_tools import call, parser_with_dlac


def program_bytes(folder: Path) -> int:
    """All the read-only data of model.c for RV32: steps, CPU tasks and the layers' names."""
    flags = ["-Os", "-ffreestanding", "-march=rv32imac", "-mabi=ilp32"]
    call("riscv64-unknown-elf-gcc", *flags, "-c", folder / "model.c", "-o", folder / "rv32.o")
    sections = map(str.split, call("riscv64-unknown-elf-size", "-A", folder / "rv32.o").splitlines())
    return sum(int(words[1]) for words in sections if words and "rodata" in words[0])


def cycles_of(command: list[object], rtl: str) -> int:
    variables = os.environ | {"DLAC_SIMULATOR": rtl}
    run = subprocess.run(list(map(str, command)), env=variables, capture_output=True, text=True, check=True)
    return int(re.findall(r"cycles (\d+)", run.stderr)[-1])


def main() -> None:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("loadables", type=Path, nargs="+")
    parser.add_argument("--config", default="nv_small", help="default: %(default)s")
    parser.add_argument("--rtl", metavar="COMMAND")
    parser.add_argument("--firmware", type=Path, metavar="PROGRAM")
    args = parser.parse_args()
    if bool(args.rtl) != bool(args.firmware):
        parser.error("give both --rtl and --firmware, or neither")
    for loadable in args.loadables:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            call(args.dlac, "export", loadable, "--format=baremetal", "--config", args.config, "--main", "-o", folder)
            described = json.loads(call(args.dlac, "inspect", loadable, "--json"))
            blobs = [blob for memory in described["memories"] for blob in memory["contents"]]
            descriptors = sum(blob["size"] for blob in blobs if blob["role"] != "data")
            size = program_bytes(folder)
            print(f"{loadable.name}: {size} bytes for {descriptors} of descriptors, {size / descriptors:.2f}")
            if not args.rtl:
                continue
            (folder / "in.bin").write_bytes(np.random.default_rng(0).bytes(described["tensors"][0]["size"]))
            files: list[object] = ["--input", folder / "in.bin", "--output-prefix", folder / "out"]
            call("make", "-C", folder, "-f", "dlac.mk", "model_simulator", "CPPFLAGS=-DDLAC_STOCK_ROM")
            ours = cycles_of([folder / "model_simulator", *files], args.rtl)
            theirs = cycles_of([args.firmware, loadable, "--config", args.config, *files], args.rtl)
            print(f"{loadable.name}: {ours} cycles for the firmware's {theirs}, {ours / theirs:.3f}", flush=True)


if __name__ == "__main__":
    main()
