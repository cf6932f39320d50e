#!/usr/bin/env python3
"""Counts the cycles of random models on NVDLA's RTL, and compares both of dlac's estimates with them.

SERVER answers the bare-metal driver as `nvdla-sim --serve` does. It takes --memory-latency CYCLES, and at its end
prints "cycles N" on standard error, counted from the first register access to the last. This fails unless the
simulator's estimate is within 15% for nine in ten at each latency, and within 5% for each whole network.
"""

import argparse
import io
import json
import os
import random
import re
import shlex
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from rtl_models import LATENCIES, SYSTEM, calibrate, draw


def call(*command: object, environment: dict[str, str] | None = None) -> str:
    """Gives all that the command printed."""
    words = list(map(str, command))
    run = subprocess.run(
        words, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if run.returncode:
        sys.exit(f"{shlex.join(words)} failed:\n{run.stdout}")
    return run.stdout


def count_on_rtl(dlac: Path, server: Path, loadable: Path, config: str, latency: int, data: bytes = b"") -> int:
    """Each input starts with `data`, and goes on with seeded bytes. Inputs and outputs are left in a folder that is
    named as the loadable."""
    board = loadable.with_suffix("")
    call(dlac, "export", loadable, "--config", config, "--format", "baremetal", "--main", "-o", board)
    call("make", "-C", board, "-f", "dlac.mk", "CFLAGS=-O0", "CPPFLAGS=-DDLAC_STOCK_ROM")
    command: list[str | Path] = [board / "model_simulator", "--output-prefix", board / "output"]
    for index, tensor in enumerate(json.loads(call(dlac, "inspect", loadable, "--json"))["tensors"][:-1]):
        (board / f"input{index}").write_bytes(data + random.Random(index).randbytes(tensor["size"] - len(data)))
        command += ["--input", board / f"input{index}"]
    environment = os.environ | {"DLAC_SIMULATOR": f"{shlex.quote(str(server))} --memory-latency {latency}"}
    found = re.search(r"cycles (\d+)", call(*command, environment=environment))
    if not found:
        sys.exit(f'{server} did not print "cycles N"')
    return int(found[1])


def record(stem: Path, counts: dict[str, int], folder: Path) -> None:
    stem.with_suffix(".json").write_text(json.dumps(counts, indent=1) + "\n")
    with tarfile.open(stem.with_suffix(".tar.xz"), "w:xz") as archive:
        for name in counts:
            contents, entry = (folder / f"{name}.nvdla").read_bytes(), tarfile.TarInfo(f"{name}.nvdla")
            entry.size = len(contents)
            archive.addfile(entry, io.BytesIO(contents))


def summarize(title: str, errors: dict[str, float]) -> bool:
    near = sum(error <= 0.15 for error in errors.values())
    worst_network = max(error for name, error in errors.items() if name.startswith("net"))
    print(
        f"{title}: {near} of {len(errors)} within 15%, median {statistics.median(errors.values()):.1%}, "
        f"worst {max(errors.values()):.1%}, worst network {worst_network:.1%}"
    )
    return near >= 0.9 * len(errors) and worst_network <= 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", type=Path)
    parser.add_argument("--dlac", type=Path, default=Path("build/bin/dlac"), help="default: build/bin/dlac")
    parser.add_argument("--config", default="nv_small", help="what the RTL was built as; default: nv_small")
    parser.add_argument("--seed", type=int, default=100, help="default: 100")
    parser.add_argument("--layers", type=int, default=34, help="how many single layers; default: 34")
    parser.add_argument("--record", type=Path, metavar="DIR", help="keep the counts and the loadables as a test's data")
    args = parser.parse_args()
    counts: dict[str, int] = {}
    errors: dict[tuple[str, int], dict[str, float]] = {}
    print(f"{'model':20} {'RTL':>8} {'simulator':>10} {'compiler':>10}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, model, options in draw(args.seed, args.layers):
            source = [*calibrate(lambda *words: call(args.dlac, *words), model, folder), *options]
            for latency in LATENCIES:
                system = ["--config", args.config, "--memory-latency", latency, *SYSTEM]
                loadable, timing = folder / f"{name}@{latency}.nvdla", folder / "timing.json"
                call(args.dlac, "compile", *source, *system, "-o", loadable)
                call(args.dlac.with_name("nvdla-sim"), loadable, *system, "--timing-json", timing)
                total = re.findall(r"(\d+) .* total\n", call(args.dlac, "bench", *source, *system))[-1]
                estimates = {"simulator": json.loads(timing.read_text())["cycles"], "compiler": int(total)}
                count = count_on_rtl(args.dlac, args.server.resolve(), loadable, args.config, latency)
                counts[loadable.stem] = count
                print(f"{loadable.stem:20} {count:8}", *(f"{e / count - 1:+10.1%}" for e in estimates.values()))
                for source_name, estimate in estimates.items():
                    errors.setdefault((source_name, latency), {})[name] = abs(estimate / count - 1)
        if args.record:
            record(args.record / args.config, counts, folder)
    holds = {key: summarize(f"{key[0]}, latency {key[1]}", errors[key]) for key in sorted(errors)}
    return int(not all(holds["simulator", latency] for latency in LATENCIES))


if __name__ == "__main__":
    sys.exit(main())
