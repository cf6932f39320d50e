#!/usr/bin/env python3
"""Runs small cascades and prefetches on the RTL of a configuration that has the SRAM port.

SERVER is as for rtl_cycles.py, with one latency for both ports. This fails unless each output has the bytes that the
simulator gives without SRAM, and the simulator's estimate is within 10% of the RTL's count.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rtl_cycles import call, count_on_rtl
from rtl_models import SYSTEM, Net, Tensor, calibrate

RANDOM = np.random.default_rng(1)


class NoisyNet(Net):
    def constant(self, values: ArrayLike) -> str:
        """Equal weights would hide one that is read from the wrong place."""
        array = np.asarray(values)
        return super().constant(np.sqrt(array) * RANDOM.standard_normal(array.shape))


def bottleneck(n: Net) -> Tensor:
    x = n.relu(n.conv(n.input(8, 30, 10), 8, 1))
    y = n.relu(n.conv(n.relu(n.conv(x, 40, 1)), 8, 3))
    return n.node("Add", n.conv(y, 8, 1), x.name)


def pooled(n: Net) -> Tensor:
    x = n.conv(n.input(8, 36, 12), 12, 3)
    return n.conv(n.pool(n.join(n.relu(n.conv(x, 8, 3)), x), 3, 2, pad=1), 8, 3)


def widening(n: Net) -> Tensor:
    x = n.input(16, 12, 12)
    for count, kernel, stride in (32, 5, 1), (48, 3, 1), (64, 3, 2), (96, 1, 2):
        x = n.relu(n.conv(x, count, kernel, stride))
    return x


# With the SRAM and the bandwidth that each is planned for.
CASES: list[tuple[Callable[[Net], Tensor], str, float]] = [
    (bottleneck, "16k", 0.5),
    (bottleneck, "24k", 4),
    (pooled, "12k", 0.5),
    (widening, "32k", 8),
    (widening, "128k", 8),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", type=Path)
    parser.add_argument("--dlac", type=Path, default=Path("build/bin/dlac"), help="default: build/bin/dlac")
    parser.add_argument("--config", default="nv_large", help="what the RTL was built as; default: nv_large")
    args = parser.parse_args()
    simulator, holds = args.dlac.with_name("nvdla-sim"), True
    system = ["--config", args.config, "--runtime", "baremetal"]
    print(f"{'model':12} {'SRAM':>5} {'slides':>7} {'prefetches':>11} {'RTL':>8} {'simulator':>10}  output")
    for grow, size, bandwidth in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder, net = Path(scratch), NoisyNet(grow.__name__)
            model = net.finish(grow(net))
            source = calibrate(lambda *words: call(args.dlac, *words), model, folder)
            shape = [dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim]
            np.save(folder / "image.npy", RANDOM.random(shape, np.float32))
            run = [args.dlac, "run", *source, *system, "--bandwidth", bandwidth, "--input", folder / "image.npy"]
            run += ["--output-dir", folder, "--tolerance", "inf"]
            call(*run, "--keep", folder / "plain")
            schedule = call(*run, "--keep", folder, "--sram", size, "--print-after", "nvdla-schedule")
            loadable, data = folder / "model.nvdla", (folder / "input_0.bin").read_bytes()
            count = count_on_rtl(args.dlac, args.server.resolve(), loadable, args.config, 32, data)
            is_equal = (folder / "model/output0.bin").read_bytes() == (folder / "plain/output_0.bin").read_bytes()
            call(simulator, loadable, *system, *SYSTEM, "--timing-json", folder / "timing.json")
            error = json.loads((folder / "timing.json").read_text())["cycles"] / count - 1
        print(
            f"{grow.__name__:12} {size:>5} {schedule.count('= slide('):7} {schedule.count('= prefetch('):11} "
            f"{count:8} {error:+10.1%}  {'equal' if is_equal else 'DIFFERENT'}"
        )
        holds &= is_equal and abs(error) <= 0.1
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
