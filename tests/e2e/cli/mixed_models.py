"""A model that needs both NVDLA and the CPU, and the same arithmetic in NumPy."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(1)
X = random.standard_normal((64, 96), np.float32)
WEIGHTS = random.standard_normal((96, 96), np.float32) / 10


def save_two_layers(folder, middle):
    """Two dense layers with a node from "a" to "b" between them. It writes model.onnx and x.npy."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["a"], "first"),
        middle,
        helper.make_node("MatMul", ["b", "w"], ["c"], "second"),
        helper.make_node("Relu", ["c"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, X.shape) for name in "xy")
    graph = helper.make_graph(nodes, "test", [x], [y], [numpy_helper.from_array(WEIGHTS, "w")])
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("com.example", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), str(folder / "model.onnx"))
    np.save(folder / "x.npy", X)
    X.tofile(folder / "x.bin")


def save_with_softmax(folder, name="middle"):
    save_two_layers(folder, helper.make_node("Softmax", ["a"], ["b"], name))


def softmax(a):
    return np.exp(a) / np.exp(a).sum(1, keepdims=True)


def error_of(output, middle):
    expected = np.maximum(middle(X @ WEIGHTS) @ WEIGHTS, 0)
    return np.linalg.norm(output.reshape(X.shape) - expected) / np.linalg.norm(expected)
