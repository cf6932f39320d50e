"""Single nodes of ONNX Runtime's own operators, and their comparison with it."""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import dlac, write_case
from test_against_runtime import Draw

runtime = pytest.importorskip("onnxruntime")
DRAWS = int(os.environ.get("DLAC_DRAWS", "12"))
TARGET = os.environ.get("DLAC_TARGET", "reference")


@dataclass
class Fixed:
    """An initializer."""

    array: np.ndarray


class Open:
    """An input whose first axes may be symbolic, with these names."""

    def __init__(self, array, *names):
        self.array, self.names = array, names


def array_of(operand):
    return np.asarray(operand.array if isinstance(operand, (Fixed, Open)) else operand)


class Node:
    """`outputs` is a count, or a flag for each. `expected` is for an operator without a CPU kernel."""

    def __init__(self, op, inputs, outputs=1, *, expected=None, domain="com.microsoft", opset=21, **attributes):
        flags = [True] * outputs if isinstance(outputs, int) else outputs
        names = ["" if operand is None else f"x{index}" for index, operand in enumerate(inputs)]
        while not names[-1]:
            names.pop()
        results = [f"y{index}" if flag else "" for index, flag in enumerate(flags)]
        self.node = helper.make_node(op, names, results, domain=domain, **attributes)
        self.operands = {name: operand for name, operand in zip(names, inputs, strict=False) if name}
        self.feeds = {name: array_of(x) for name, x in self.operands.items() if not isinstance(x, Fixed)}
        self.expected, self.opset = expected, opset

    def model(self, symbolic=False):
        ports, constants = [], []
        for name, operand in self.operands.items():
            tensor = numpy_helper.from_array(array_of(operand), name)
            if isinstance(operand, Fixed):
                constants.append(tensor)
                continue
            names = dict(enumerate(operand.names)) if symbolic and isinstance(operand, Open) else {}
            shape = [names.get(axis) or size for axis, size in enumerate(tensor.dims)]
            ports.append(helper.make_tensor_value_info(name, tensor.data_type, shape))
        results = [helper.make_empty_tensor_value_info(name) for name in self.node.output if name]
        if self.node.op_type == "MultiHeadAttention":  # ONNX Runtime infers no type for its scores.
            results = [helper.make_tensor_value_info(port.name, TensorProto.FLOAT, None) for port in results]
        graph = helper.make_graph([self.node], "g", ports, results, constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def run(self):
        return self.expected or run_model(self.model().SerializeToString(), self.feeds)


def run_model(model, feeds):
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runtime.InferenceSession(model, options).run(None, feeds)


def compare(folder, generate, draws=DRAWS, target=TARGET):
    """Every other draw is compiled for a range of each of its open sizes."""
    cases = defaultdict(list)
    for seed in range(draws):
        node = generate(Draw(seed))
        model = node.model(symbolic=seed % 2)
        case = folder / f"{node.node.op_type}_{seed}"
        write_case(case, model, (list(node.feeds.values()), node.run()))
        names = {dim.dim_param for port in model.graph.input for dim in port.type.tensor_type.shape.dim} - {""}
        cases[frozenset(names)].append(case)
    failures = []
    for names, folders in cases.items():
        options = [word for name in names for word in ("--dim", f"{name}={0 if name == 'P' else 1}..12")]
        result = dlac("test", *folders, "--target", target, *options)
        if result.returncode != 0:
            failures += [line for line in (result.stdout + result.stderr).splitlines() if "PASS" not in line]
    assert not failures, "\n".join(failures)


def integers(d, dtype, *shape):
    """Signed bytes keep to 7 bits, since ONNX Runtime's AVX2 kernels saturate on the sum of two larger products."""
    least, end = (-64, 64) if dtype == np.int8 else (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return np.asarray(d.indices(shape, least, end)).astype(dtype)


def scales(d, *shape):
    return np.float32(abs(d.floats(*shape)) * 0.02 + 0.01)
