#!/usr/bin/env python3
"""Count the partly quantised models that dlac refuses or gets wrong on nv_small, without a table and with one.

Each model is a seeded random network, of which ONNX Runtime's quantiser gets only some operator types, or all but some
nodes. A result is wrong if it is further from ONNX Runtime's than one more quantisation would explain.
"""

import logging
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_static

from int8_tools import Floats, Samples, calibrate, parser_with_dlac, run_in_runtime

CHANNELS, SIDE, SAMPLES = 8, 16, 8
MOST_ERROR = 0.05


class Network:
    """A chain of random blocks. Every tensor has CHANNELS channels."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: object, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op: str, *inputs: str, **attributes: object) -> str:
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def conv(self, x: str, channels: int = CHANNELS) -> str:
        size = int(self.rng.choice([1, 3]))
        weights = self.rng.normal(0, (2 / channels) ** 0.5 / size, (CHANNELS, channels, size, size))
        bias = self.rng.normal(0, 0.2, CHANNELS)
        return self.add("Conv", x, self.constant(weights), self.constant(bias), pads=[size // 2] * 4)

    def activation(self, x: str) -> str:
        op = str(self.rng.choice(["Relu", "Relu", "LeakyRelu", "Clip", "SiLU", "HardSwish", "Tanh"]))
        if op == "SiLU":
            return self.add("Mul", x, self.add("Sigmoid", x))
        return self.add(op, x, *([self.constant(0), self.constant(6)] if op == "Clip" else []))

    def stem(self, x: str) -> str:
        kind = self.rng.choice(["plain", "focus", "normalise", "pool"])
        if kind == "focus":
            ends, axes, steps = (self.constant([a, b], np.int64) for a, b in [(SIDE, SIDE), (2, 3), (2, 2)])
            corners = [self.constant(corner, np.int64) for corner in [(0, 0), (1, 0), (0, 1), (1, 1)]]
            slices = [self.add("Slice", x, corner, ends, axes, steps) for corner in corners]
            return self.conv(self.add("Concat", *slices, axis=1), 4 * CHANNELS)
        if kind == "normalise":
            x = self.add("Mul", self.add("Sub", x, self.constant(0.45)), self.constant(1 / 0.225))
        return self.conv(self.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]) if kind == "pool" else x)

    def block(self, x: str) -> str:
        kind = self.rng.choice(["conv", "conv", "residual", "concat", "pool", "gate"])
        if kind == "pool":
            return self.add(str(self.rng.choice(["MaxPool", "AveragePool"])), x, kernel_shape=[3, 3], pads=[1] * 4)
        if kind == "gate":
            return self.add("Mul", x, self.add("Sigmoid", self.conv(self.add("GlobalAveragePool", x))))
        y = self.activation(self.conv(x))
        if kind == "concat":
            return self.conv(self.add("Concat", x, y, axis=1), 2 * CHANNELS)
        return self.add("Relu", self.add("Add", x, self.conv(y))) if kind == "residual" else y

    def model(self) -> onnx.ModelProto:
        y = self.activation(self.stem("x"))
        for _ in range(self.rng.integers(1, 4)):
            y = self.block(y)
        ports = [
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
            for name, shape in [("x", [1, CHANNELS, SIDE, SIDE]), (y, [1, CHANNELS, None, None])]
        ]
        graph = helper.make_graph(self.nodes, "random", *ports, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_model(seed: int, path: Path) -> list[Floats]:
    """Returns the samples that it was quantised with."""
    rng = np.random.default_rng(seed)
    model = Network(rng).model()
    samples = list(rng.uniform(0, 1, (SAMPLES, 1, CHANNELS, SIDE, SIDE)).astype(np.float32))
    others = sorted({node.op_type for node in model.graph.node} - {"Conv"})
    first_conv = next(node for node in model.graph.node if node.op_type == "Conv")
    choice = (
        {"op_types_to_quantize": ["Conv", *(op for op in others if rng.random() < 0.3)]}
        if seed % 2
        else {"nodes_to_exclude": [node.name for node in model.graph.node if rng.random() < 0.3]}
    )
    # Most keep the first layer, without which the input has no range.
    if rng.random() < 0.7 and first_conv.name in choice.get("nodes_to_exclude", []):
        choice["nodes_to_exclude"].remove(first_conv.name)
    activations = QuantType.QUInt8 if rng.random() < 0.5 else QuantType.QInt8
    quantize_static(model, path, Samples("x", samples), per_channel=True, activation_type=activations, **choice)
    return samples


def attempt(dlac: Path, model: Path, expected: Floats, *options: object) -> tuple[str, str]:
    """The verdict, and what explains it."""
    folder = model.parent
    command = [dlac, "run", model, "--config", "nv_small", "--input", folder / "x.npy", "--output-dir", folder]
    run = subprocess.run([*map(str, [*command, "--threads", 1, *options])], capture_output=True, text=True, check=False)
    if run.returncode:
        return "refused" if run.returncode == 2 else "wrong", run.stderr
    result = numpy_helper.to_array(onnx.load_tensor(folder / "output_0.pb")).ravel()
    error = np.linalg.norm(result - expected) / np.linalg.norm(expected)
    return "right" if error <= MOST_ERROR else "wrong", f"relative L2 {error:.3f}"


def main() -> int:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("--models", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the models in DIR")
    parser.add_argument("--verbose", action="store_true", help="print each refusal")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    alone, with_table = Counter[str](), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(args.models):
            folder = (args.keep or Path(scratch)) / str(seed)
            folder.mkdir(parents=True, exist_ok=True)
            model = folder / "model.onnx"
            samples = write_model(seed, model)
            np.save(folder / "x.npy", samples[0])
            (expected,) = run_in_runtime(model, samples[:1], as_written=True)
            verdict, reason = attempt(args.dlac, model, expected)
            alone[verdict] += 1
            if verdict == "wrong" or (verdict == "refused" and args.verbose):
                print(f"seed {seed} is {verdict}: {reason}")
            table = calibrate(args.dlac, model, samples, folder)
            verdict, reason = attempt(args.dlac, model, expected, "--calibration", table)
            with_table[verdict] += 1
            if verdict != "right":
                print(f"seed {seed} with a table is {verdict}: {reason}")
    for title, counts in [("without a table", alone), ("with a table", with_table)]:
        print(f"{title}: " + ", ".join(f"{counts[verdict]} {verdict}" for verdict in ["right", "refused", "wrong"]))
    return int(alone["wrong"] > 0 or with_table["right"] < args.models)


if __name__ == "__main__":
    sys.exit(main())
