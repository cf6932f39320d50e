#!/usr/bin/env python3
"""Compile single operators on large tensors for NVDLA, and hold each loadable to 5 MB beyond the model's own bytes.

Options that this script does not know go to dlac.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parent.parent
MOST_BYTES = 5_000_000


def one_node(op: str, shape: list[int], *constants: Any, **attributes: Any) -> onnx.ModelProto:
    """A constant of None is an absent operand."""
    names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], ["y"], **attributes)],
        op,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(c), name) for c, name in zip(constants, names, strict=True) if name],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])


def to_4k(height: int, width: int, **attributes: str) -> onnx.ModelProto:
    return one_node("Resize", [1, 3, height, width], None, None, [1, 3, 2160, 3840], **attributes)


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def cases() -> dict[str, onnx.ModelProto]:
    huge = [1280, 1280]
    return {
        "Bilinear Resize, 1080p to 4K": to_4k(1080, 1920, mode="linear"),
        "The same from 1440p, with aligned corners": to_4k(
            1440, 2560, mode="linear", coordinate_transformation_mode="align_corners"
        ),
        "Nearest Resize, 1440p to 4K": to_4k(1440, 2560),
        "AveragePool of 1280x7x7 with a 1280x1280 window": one_node(
            "AveragePool", [1, 1280, 7, 7], kernel_shape=huge, strides=huge, ceil_mode=1
        ),
        "Softmax over the channels of 21x224x224": one_node("Softmax", [1, 21, 224, 224], axis=1),
        "AveragePool of 32x1280x1280 with that window": one_node("AveragePool", [1, 32, *huge], kernel_shape=huge),
        "3x3 AveragePool of 64x540x960 that does not count its padding": one_node(
            "AveragePool", [1, 64, 540, 960], kernel_shape=[3, 3], pads=[1] * 4
        ),
        "Pad of 64x256x256 by 300 on each side": one_node("Pad", [1, 64, 256, 256], [0, 0, 300, 300] * 2),
        "Mul of 32x1080x1920 by a factor for each row": one_node("Mul", [1, 32, 1080, 1920], noise(1080, 1)),
        "ReduceMax over the channels of 150x256x256": one_node("ReduceMax", [1, 150, 256, 256], axes=[1]),
        "Add of one 3x49x49 bias to 1024 windows": one_node("Add", [1024, 3, 49, 49], noise(3, 49, 49)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    args, options = parser.parse_known_args()
    failures = 0
    print("| Model | Loadable, MB |\n|---|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        path, loadable = Path(scratch, "model.onnx"), Path(scratch, "model.nvdla")
        for name, model in cases().items():
            onnx.save(model, str(path))
            refused = subprocess.run([args.dlac, "compile", path, "-o", loadable, *options]).returncode != 0
            print(f"| {name} |", "refused" if refused else f"{loadable.stat().st_size / 1e6:.3f}", "|", flush=True)
            failures += refused or loadable.stat().st_size - path.stat().st_size > MOST_BYTES
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
