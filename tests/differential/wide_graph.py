"""A graph whose numbers span 1e-6 to 1e6. NumPy computes each node as it is added, which gives the shapes and
statistics for the next one, and shows whether f32 itself can compute the graph."""

import random
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

OPSET = 17
# Another order of summation may round this many times worse than NumPy's.
ROUNDING_MARGIN = 3


def conv(x, weights, bias=None, *, pads, group=1):
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]])
    windows = sliding_window_view(padded, weights.shape[2:], axis=(2, 3))
    groups = zip(np.split(windows, group, 1), np.split(weights, group), strict=True)
    y = np.concatenate([np.tensordot(a, b, ([1, 4, 5], [1, 2, 3])) for a, b in groups], 3).transpose(0, 3, 1, 2)
    return y if bias is None else y + bias[:, None, None]


def pool(reduce):
    def compute(x, *, kernel_shape, strides):
        return reduce(sliding_window_view(x, kernel_shape, axis=(2, 3))[:, :, :: strides[0], :: strides[1]], (4, 5))

    return compute


def softmax(x, *, axis):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def layer_norm(x, scale, *, epsilon):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + x.dtype.type(epsilon)) * scale


def batch_norm(x, *parameters, epsilon):
    scale, bias, mean, variance = (p.reshape(-1, *[1] * (x.ndim - 2)) for p in parameters)
    return (x - mean) / np.sqrt(variance + x.dtype.type(epsilon)) * scale + bias


def lrn(x, *, size, alpha):
    squares = np.pad(x * x, [(0, 0), (size // 2, size // 2), (0, 0), (0, 0)])
    return x / (1 + alpha / size * sliding_window_view(squares, size, axis=1).sum(-1)) ** 0.75


SUMS = {
    "Conv": conv,
    "Gemm": lambda x, weights, bias: x @ weights + bias,
    "AveragePool": pool(np.mean),
    "ReduceMean": lambda x, axes: x.mean(tuple(axes), keepdims=True),
    "ReduceSum": lambda x, axes: x.sum(tuple(axes), keepdims=True),
    "LayerNormalization": layer_norm,
    "BatchNormalization": batch_norm,
}
OPERATORS = SUMS | {
    "Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power,
    "Abs": np.abs, "Sqrt": np.sqrt, "Log": np.log, "Exp": np.exp, "Tanh": np.tanh, "Sin": np.sin, "Floor": np.floor,
    "Round": np.rint, "Reciprocal": np.reciprocal, "Clip": np.clip, "Where": np.where, "IsNaN": np.isnan,
    "Greater": np.greater, "Less": np.less, "Equal": np.equal, "Softmax": softmax, "LRN": lrn, "MaxPool": pool(np.max),
    "Relu": lambda x: np.maximum(x, 0),
    "LeakyRelu": lambda x, alpha: np.where(x < 0, x * alpha, x),
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "ReduceMax": lambda x, axes: x.max(tuple(axes), keepdims=True),
    "Flatten": lambda x: x.reshape(len(x), -1),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "Slice": lambda x, starts, ends, axes: x.take(range(starts[0], ends[0]), axes[0]),
}  # fmt: skip


def widened(array):
    return array.astype(np.float64) if array.dtype == np.float32 else array


@dataclass
class Tensor:
    name: str
    single: np.ndarray
    double: np.ndarray
    # In f64, with noise at each node as large as f32's rounding there. An exact node gets none.
    shaken: np.ndarray

    @property
    def shape(self):
        return list(self.single.shape)

    @property
    def finite(self):
        numbers = self.double[np.isfinite(self.double)]
        return numbers if numbers.size else np.zeros(1)

    @property
    def size(self):
        """The root mean square, or 1 for zeros."""
        return float(np.sqrt(np.mean(self.finite**2))) or 1.0


class WideGraph:
    def __init__(self, seed):
        self.seed = seed
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.name_count = 0

    def tensor(self, array):
        self.name_count += 1
        return Tensor(f"s{self.seed}_t{self.name_count}", array, widened(array), widened(array))

    def constant(self, value):
        """A list holds indices, and anything else floats."""
        tensor = self.tensor(np.asarray(value, np.int64 if isinstance(value, list) else np.float32))
        self.constants.append(numpy_helper.from_array(tensor.single, tensor.name))
        return tensor

    def add(self, op_type, *operands, **attributes):
        operands = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]

        def compute(arrays):
            return np.asarray(OPERATORS[op_type](*arrays, **attributes))

        result = self.tensor(compute(x.single for x in operands))
        result.double, result.shaken = compute(x.double for x in operands), compute(x.shaken for x in operands)
        if result.single.dtype != bool:
            rounding = np.abs(result.single - compute(widened(x.single) for x in operands))
            rounding = np.nan_to_num(rounding, posinf=0)
            if op_type in SUMS:
                others = tuple(axis for axis in range(rounding.ndim) if axis != 1)
                rounding = np.maximum(rounding, rounding.mean(others, keepdims=True)) * (result.single != 0)
            result.shaken = result.shaken + ROUNDING_MARGIN * rounding * self.numbers.choice([-1, 1], rounding.shape)
        names = [x.name for x in operands]
        self.nodes.append(helper.make_node(op_type, names, [result.name], f"{op_type}_{result.name}", **attributes))
        return result
