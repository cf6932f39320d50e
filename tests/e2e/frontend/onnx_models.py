"""Writes small ONNX models, and runs dlac on them."""

import os
import subprocess

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

DLAC = os.environ.get("DLAC", "build/bin/dlac")


def parse(graph, opset=17, functions="", **initializers):
    """A model from ONNX's text form. The domain "local" is for functions and unknown operators."""
    header = f'<ir_version: 8, opset_import: ["" : {opset}, "local" : 1]>'
    model = onnx.parser.parse_model(f"{header} g {graph} {functions}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in initializers.items())
    return model


def save(folder, model):
    path = folder / "model.onnx"
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def dlac(*arguments):
    return subprocess.run([DLAC, *map(str, arguments)], capture_output=True, text=True, timeout=120)


def refusal(folder, model, *options):
    """The message with which compiling is refused."""
    result = dlac("compile", save(folder, model), "--target", "c", "-o", folder / "out", *options)
    assert result.returncode == 2, result.stderr
    assert not (folder / "out").exists()
    return result.stderr


def write_case(folder, model, *data_sets):
    """A folder for `dlac test`. Each data set is a list of inputs and a list of outputs."""
    folder.mkdir(exist_ok=True)
    save(folder, model)
    for number, data_set in enumerate(data_sets):
        (data := folder / f"test_data_set_{number}").mkdir()
        for stem, arrays in zip(("input", "output"), data_set, strict=True):
            for index, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(np.asarray(array)), str(data / f"{stem}_{index}.pb"))


def check(folder, model, *data_sets, options=(), targets=("reference", "c")):
    write_case(folder, model, *data_sets)
    for target in targets:
        result = dlac("test", folder, "--target", target, *options)
        assert result.returncode == 0, result.stdout + result.stderr


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)
