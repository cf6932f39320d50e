"""Holds the bare-metal code and both traces of each vector to NVIDIA's recorded outputs."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path


def run(*command):
    result = subprocess.run([str(word) for word in command], capture_output=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"{Path(command[0]).name} {command[1]}: status {result.returncode}: {result.stderr[-300:]}")


def check(vector, programs, folder, data_spans):
    case = json.loads((vector / "case.json").read_text())
    config = ["--config", case["config"]]
    export = [programs / "dlac", "export", vector / "model.nvdla", *config, "--descriptors", case["descriptors"]]
    count = len(list(vector.glob("input_*.bin")))
    inputs = [word for index in range(count) for word in ("--input", vector / f"input_{index}.bin")]

    run(*export, "--format", "baremetal", "--main", "-o", folder / "c")
    run("make", "-C", folder / "c", "-f", "dlac.mk", "model_simulator", "CFLAGS=-std=c99 -Wall -Wextra -Werror")
    run(folder / "c/model_simulator", *inputs, "--output-prefix", folder / "out")
    for kind, trace in ("cfg", "model.cfg"), ("txn", "input.txn"):
        run(*export, "--format", kind, *inputs, "-o", folder / kind)
        run(programs / "nvdla-sim", "--play", folder / kind / trace, *config)

    # A trace that plays shows only that it gives what it expects.
    checksums = re.findall(r"check_crc\(.*, (\w+)\);", (folder / "cfg/model.cfg").read_text())
    for index, (cube, checksum) in enumerate(zip(case["outputs"], checksums[-len(case["outputs"]) :], strict=True)):
        recorded = (vector / f"output_{index}.bin").read_bytes()
        traced = bytes.fromhex((folder / f"txn/expected_{index}.dat").read_text().replace("0x", ""))
        if zlib.crc32(traced) != int(checksum, 16):
            raise RuntimeError(f"the two traces expect different bytes of output {index}")
        for source, got in ("the bare-metal code", (folder / f"out{index}.bin").read_bytes()), ("the traces", traced):
            if any(got[span] != recorded[span] for span in data_spans(cube, len(recorded))):
                raise RuntimeError(f"output {index} of {source} differs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder that holds dlac")
    parser.add_argument("shared", type=Path, help="the folder of outside test data")
    parser.add_argument("--only", default="*", help="a pattern for the vectors' names")
    arguments = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(arguments.shared / "tools"))
    from check_vectors import data_spans

    vectors = sorted(case.parent for case in arguments.shared.glob(f"nvdla/vectors/{arguments.only}/case.json"))
    failed = 0
    for vector in vectors:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(vector, arguments.programs, Path(folder), data_spans)
            except RuntimeError as error:
                failed += 1
                print(f"{vector.name}: {error}", flush=True)
    print(f"{len(vectors) - failed} passed, {failed} failed")
    return int(failed > 0 or not vectors)


if __name__ == "__main__":
    sys.exit(main())
