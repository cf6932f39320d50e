#!/usr/bin/env python3
"""Compare dlac's loadables with those of NVIDIA's compiler, and its compile time with ONNX Runtime's load time.

Both sides are priced by one outside roofline tool that reads any loadable, and dlac's also by the simulator, whose
estimate follows the RTL. Options that this script does not know go to dlac, such as --winograd off.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

ROOT = Path(__file__).resolve().parent.parent
NETWORKS = ["resnet18", "resnet50", "alexnet", "googlenet", "mobilenet_v2"]
REPEATS = 5

# In a process of its own: a child's peak memory starts from that of its parent.
LOAD_IN_ONNX_RUNTIME = """
import sys, time, onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 3
start = time.process_time()
session = ort.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
print(time.process_time() - start)
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_model(dlac: list[str], model: Path, loadable: Path) -> tuple[float, int]:
    """The CPU seconds and the peak bytes that it took."""
    child = subprocess.Popen([dlac[0], "compile", model, "-o", loadable, *dlac[1:]])
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{model} did not compile")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def pool_bytes(dlac: list[str], model: Path) -> int:
    return int(output_of(dlac[0], "bench", model, *dlac[1:]).split("activation pool:")[1].split()[0])


def simulated_cycles(dlac: Path, loadable: Path) -> int:
    timing = loadable.with_suffix(".json")
    output_of(dlac.with_name("nvdla-sim"), loadable, "--timing-json", timing)
    return int(json.loads(timing.read_text())["cycles"])


def print_quality(args: argparse.Namespace, dlac: list[str], loadable: Path) -> None:
    theirs = json.loads(args.baseline.read_text())["networks"]
    facts = json.loads((ROOT / "zoo/models.json").read_text())["models"]
    print("| Model | Cycles | Over NVIDIA's | Simulator's | Pool, bytes | Over NVIDIA's | File over fp16 weights |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    cycle_ratios, pool_ratios = [], []
    for network in NETWORKS:
        name, baseline = f"pytorch-{network}", theirs[f"{network}_pixels"]
        model = args.zoo / name / "model.onnx"
        compile_model(dlac, model, loadable)
        cycles = json.loads(output_of(sys.executable, args.yardstick, loadable))["cycles"]
        pool = pool_bytes(dlac, model)
        cycle_ratios.append(cycles / baseline["cycles"])
        pool_ratios.append(pool / baseline["activation_pool_bytes"])
        size = loadable.stat().st_size / (2 * facts[name]["parameters"])
        speed = f"{cycles} | {cycle_ratios[-1]:.3f} | {simulated_cycles(args.dlac, loadable)}"
        print(f"| {name} | {speed} | {pool} | {pool_ratios[-1]:.3f} | {size:.3f} |")
    print(f"| geometric mean | | {geometric_mean(cycle_ratios):.3f} | | | {geometric_mean(pool_ratios):.3f} | |")
    print(f"| without {NETWORKS[-1]} | | {geometric_mean(cycle_ratios[:-1]):.3f} | | | | |")


def print_compile_cost(zoo: Path, dlac: list[str], loadable: Path) -> None:
    print("| Model | Compile, CPU s | ONNX Runtime's load | Ratio | Peak, MB | Twice the file + 100 MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in ("pytorch-resnet50", "pytorch-vgg16"):
        model = zoo / name / "model.onnx"
        ours, loads = [], []
        for _ in range(REPEATS):
            ours.append(compile_model(dlac, model, loadable))
            loads.append(float(output_of(sys.executable, "-c", LOAD_IN_ONNX_RUNTIME, model)))
        seconds, peak, load = min(run[0] for run in ours), max(run[1] for run in ours), min(loads)
        bound = 2 * model.stat().st_size / 1e6 + 100
        print(f"| {name} | {seconds:.2f} | {load:.2f} | {seconds / load:.2f} | {peak / 1e6:.0f} | {bound:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("zoo", type=Path, help="the folder that zoo/make_zoo.py wrote")
    parser.add_argument("--yardstick", type=Path, required=True, help="a script that prints a loadable's cycles")
    parser.add_argument("--baseline", type=Path, required=True, help="its figures for NVIDIA's compiler, as JSON")
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    args, options = parser.parse_known_args()
    dlac = [str(args.dlac), *options]
    with tempfile.TemporaryDirectory() as scratch:
        loadable = Path(scratch) / "model.nvdla"
        print_quality(args, dlac, loadable)
        print()
        print_compile_cost(args.zoo, dlac, loadable)


if __name__ == "__main__":
    main()
