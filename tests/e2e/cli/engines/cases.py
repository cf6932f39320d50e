"""Writes a model with one sample, and runs it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from small_models import read_tensor

SMALL = ("--config", "nv_small", "--calibration", "table.json")


def noise(*shape, deviation=1.0, seed=0):
    """Uniform, so that one sample shows its range."""
    return np.float32(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape) * deviation * 3**0.5)


def save(folder, nodes, inputs, constants, outputs, symbolic=False):
    """The model, and its inputs as the only sample. With `symbolic` their first axis is called `steps`."""
    ports = [
        helper.make_tensor_value_info(
            name,
            {"i": TensorProto.INT64, "b": TensorProto.BOOL}.get(x.dtype.kind, TensorProto.FLOAT),
            ["steps", *x.shape[1:]] if symbolic else x.shape,
        )
        for name, x in inputs.items()
    ]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", ports, results, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)]), str(folder / "model.onnx"))
    (folder / "samples").mkdir(exist_ok=True)
    np.savez(folder / "samples/0.npz", **inputs)


def outputs(dlac, folder, name, *options):
    dlac("run", "model.onnx", "--input", "samples/0.npz", "--output-dir", name, *options)
    return [read_tensor(path) for path in sorted((folder / name).glob("output_*.pb"))]


def calibrate(dlac):
    dlac("calibrate", "model.onnx", "--data", "samples", "-o", "table.json")
