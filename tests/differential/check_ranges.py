"""Runs random graphs whose numbers span 1e-6 to 1e6, and fails if dlac gives a wrong answer with status 0, or crashes.

The comparison is this script's own. A graph is dropped only if f32 itself cannot compute it.
"""

import os

# Each process works on one graph.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from random_graph import session
from wide_graph import OPSET
from wide_layers import draw_case

BOUNDS = {"fp16": 0.01, "fp16-table": 0.01, "int8": 0.05, "c": 1e-4, "fallback": 0.01}
OUTCOMES = ["right", "refused", "stopped", "wrong", "crashed", "dropped"]
# f32 must be this much nearer to f64 than the bound.
CONDITION_MARGIN = 3
# Graphs side by side in one model share a run of the C compiler.
BATCH = 50


def error_of(got, expected, cuts):
    """The largest relative L2 error of a part."""
    finite = np.isfinite(expected)
    if got.shape != expected.shape or not np.isfinite(got[finite]).all():
        return np.inf
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return np.inf
    parts = (np.split(np.where(finite, array, 0).astype(np.float64), cuts, 1) for array in (got, expected))
    return max(np.linalg.norm(a - b) / (np.linalg.norm(b) or 1) for a, b in zip(*parts, strict=True))


def write_model(cases, folder):
    def declared(tensor):
        return helper.make_tensor_value_info(tensor.name, onnx.TensorProto.FLOAT, tensor.shape)

    graph = helper.make_graph(
        [node for case in cases for node in case.graph.nodes],
        "wide",
        [declared(case.input) for case in cases],
        [declared(case.output) for case in cases],
        [constant for case in cases for constant in case.graph.constants],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=8)
    (folder / "samples").mkdir(parents=True)
    onnx.save(model, str(folder / "model.onnx"))
    for index, case in enumerate(cases):
        np.save(folder / f"input_{index}.npy", case.input.single)
    for index, sample in enumerate(cases[0].samples):
        np.save(folder / f"samples/{index}.npy", sample)
    return model


def call(dlac, folder, *words):
    """The outcome of a call that gives no result, and its message."""
    try:
        run = subprocess.run([dlac, *words, "--threads", "1"], cwd=folder, capture_output=True, text=True, timeout=600)
    except subprocess.TimeoutExpired:
        return "crashed", "timed out"
    if run.returncode == 0:
        return None
    is_clean = run.stderr and "internal error" not in run.stderr and not list(folder.glob("out/output_*"))
    outcome = {1: "stopped", 2: "refused"}.get(run.returncode, "crashed") if is_clean else "crashed"
    return outcome, " ".join(run.stderr.split())


def run(dlac, folder, count, *options):
    """The outputs, or else what `call` gives."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    inputs = [f"input_{index}.npy" for index in range(count)]
    return call(dlac, folder, "run", "model.onnx", "--output-dir", "out", *options, "--input", *inputs) or [
        numpy_helper.to_array(onnx.load_tensor(str(folder / f"out/output_{index}.pb"))) for index in range(count)
    ]


def truth_of(case, folder):
    model = write_model([case], folder)
    return session(model).run(None, {case.input.name: case.input.single})[0]


def judge(mode, case, got, truth):
    error = error_of(got, truth, case.cuts)
    return "right" if error <= BOUNDS[mode] else "wrong", f"error {error:.3g}"


def on_nvdla(dlac, mode, case, truth, folder):
    options = []
    if mode != "fp16":
        calibrate = ["calibrate", "model.onnx", "--data", "samples", "-o", "table.json"]
        if not (folder / "table.json").exists() and (failure := call(dlac, folder, *calibrate)):
            return failure
        options = ["--calibration", "table.json"]
    if mode == "int8":
        options += ["--precision", "int8", "--config", ["nv_full", "nv_small"][case.graph.seed % 2]]
    outputs = run(dlac, folder, 1, *options, *(["--fallback", "c"] if mode == "fallback" else []))
    return judge(mode, case, outputs[0], truth) if isinstance(outputs, list) else outputs


def in_c(dlac, pairs, scratch):
    """One outcome for each case and its truth. A model that fails is halved until one graph is left."""
    if not pairs:
        return []
    folder = Path(tempfile.mkdtemp(dir=scratch))
    write_model([case for case, _ in pairs], folder)
    outputs = run(dlac, folder, len(pairs), "--target", "c")
    if isinstance(outputs, list):
        return [judge("c", case, got, truth) for (case, truth), got in zip(pairs, outputs, strict=True)]
    half = len(pairs) // 2
    return in_c(dlac, pairs[:half], scratch) + in_c(dlac, pairs[half:], scratch) if half else [outputs]


def check_seeds(arguments, modes, seeds):
    """A seed, a mode, an outcome and a message for each seed and mode."""
    rows, for_c = [], []
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        for seed in seeds:
            case, folder = draw_case(seed), (arguments.keep or Path(scratch)) / f"seed_{seed}"
            shutil.rmtree(folder, ignore_errors=True)
            truth, y = truth_of(case, folder), case.output
            noise = max(error_of(other, y.double, case.cuts) for other in (truth, y.single, y.shaken))
            # Where the exact result is 0, what f32 gives is all rounding.
            noise = max(noise, error_of(y.double, truth, case.cuts))
            for mode in modes:
                if not noise * CONDITION_MARGIN <= BOUNDS[mode]:
                    rows.append((seed, mode, "dropped", f"f32 is off by {noise:.3g}"))
                elif mode == "c":
                    for_c.append((case, truth))
                else:
                    rows.append((seed, mode, *on_nvdla(arguments.dlac, mode, case, truth, folder)))
        outcomes = in_c(arguments.dlac, for_c, scratch)
    return rows + [(case.graph.seed, "c", *outcome) for (case, _), outcome in zip(for_c, outcomes, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dlac", type=lambda path: Path(path).resolve())
    parser.add_argument("--count", type=int, default=3000, help="graphs for each mode, besides the dropped ones")
    parser.add_argument("--modes", nargs="+", choices=BOUNDS, default=["fp16", "fp16-table", "int8", "c"])
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each graph and its data in DIR/seed_N")
    parser.add_argument("--verbose", action="store_true", help="print every outcome, not only the faults")
    arguments = parser.parse_args()

    tallies = {mode: Counter() for mode in arguments.modes}

    def lacking(mode):
        return arguments.count - tallies[mode].total() + tallies[mode]["dropped"]

    first = arguments.first_seed
    with ProcessPoolExecutor(arguments.jobs) as pool:
        while modes := [mode for mode in tallies if lacking(mode)]:
            end = first + min(map(lacking, modes))
            batches = [range(start, min(start + BATCH, end)) for start in range(first, end, BATCH)]
            rows = itertools.chain.from_iterable(pool.map(partial(check_seeds, arguments, modes), batches))
            for seed, mode, outcome, message in rows:
                tallies[mode][outcome] += 1
                if arguments.verbose or outcome in ("wrong", "crashed"):
                    print(f"seed {seed}, {mode}: {outcome}: {message}", flush=True)
            first = end

    print(" " * 10 + "".join(f"{outcome:>9}" for outcome in OUTCOMES))
    for mode, tally in tallies.items():
        print(f"{mode:10}" + "".join(f"{tally[outcome]:9}" for outcome in OUTCOMES))
    # To refuse everything would be no merit.
    return int(any(tally["wrong"] or tally["crashed"] or not tally["right"] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
