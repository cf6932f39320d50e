"""Draws a WideGraph of everyday constructs. Each layer function adds one after the tensor x of the graph g."""

import math
from dataclasses import dataclass

import numpy as np
from wide_graph import Tensor, WideGraph

# The last ones are large enough for Winograd, on NVDLA and in C.
SHAPES = [[1, 24], [4, 9], [1, 1, 12, 12], [1, 3, 9, 14], [2, 8, 6, 6], [1, 17, 5, 8], [1, 16, 24, 24], [1, 32, 16, 16]]


def magnitude(g, ordinary=0.5):
    return 1.0 if g.random.random() < ordinary else 10 ** g.random.uniform(-6, 6)


def per_channel(x):
    return [x.shape[1]] + [1] * (len(x.shape) - 2)


def input_source(g, shape):
    """A function that draws one input each time, all of one kind."""
    kind = g.random.choice(["normal"] * 3 + ["positive", "offset", "columns", "integers", "integers", "mask"])
    scale = magnitude(g, 0.35)
    offset = g.random.choice([-1, 1, 1]) * min(scale * 10 ** g.random.uniform(0, 4), 1e6)
    columns = 10 ** g.numbers.uniform(-6, 6, [shape[1]] + [1] * (len(shape) - 2))
    most = g.random.choice([10, 256, 256, 4096, 32768, 10**6])
    draw = {
        "normal": lambda: g.numbers.normal(0, scale, shape),
        "positive": lambda: g.numbers.uniform(0, scale, shape),
        "offset": lambda: g.numbers.normal(offset, scale, shape),
        "columns": lambda: g.numbers.normal(1, 0.5, shape) * columns,
        "integers": lambda: g.numbers.integers(0, most, shape),
        "mask": lambda: (g.numbers.random(shape) < 0.7) * (np.arange(shape[-1]) >= shape[-1] // 3),
    }[kind]
    return lambda: draw().astype(np.float32)


def weights_and_bias(g, x, shape, terms, outputs):
    kind = g.random.random()
    if kind < 0.2:
        return g.numbers.integers(-2, 3, shape) if kind < 0.1 else np.ones(shape), np.zeros(outputs)
    # Trained weights often undo the scale of their input.
    scale = min(max(1 / x.size, 1e-6), 1e6) if kind < 0.5 else magnitude(g, 0.6)
    bias = g.numbers.normal(0, g.random.choice([0, 0.3 * scale * x.size, magnitude(g)]), outputs)
    return g.numbers.normal(0, scale / math.sqrt(terms), shape), bias


def weighted(g, x):
    channels = x.shape[1]
    if len(x.shape) == 2:
        outputs = g.random.choice([1, 10, 16, 33])
        return g.add("Gemm", x, *weights_and_bias(g, x, [channels, outputs], channels, outputs))
    side, group = g.random.choice([1, 3, 3, 3]), g.random.choice([1, 1, 1, channels, 2 - channels % 2])
    kernels = channels if group > 1 else g.random.choice([channels, channels, 4, 16, 32])
    shape = [kernels, channels // group, side, side]
    parameters = weights_and_bias(g, x, shape, math.prod(shape[1:]), kernels)
    return g.add("Conv", x, *parameters, pads=[side // 2] * 4, group=group)


def activation(g, x):
    kind = g.random.choice(["Relu"] * 4 + ["LeakyRelu", "Sigmoid", "Tanh", "Abs", "Clip", "silu", "Sin"])
    if kind == "silu":
        return g.add("Mul", x, g.add("Sigmoid", x))
    if kind == "Clip":
        return g.add(kind, x, 0, g.random.choice([6, x.size]))
    return g.add(kind, x, **({"alpha": 0.125} if kind == "LeakyRelu" else {}))


def arithmetic(g, x):
    shape = g.random.choice([(), per_channel(x)])
    return g.add(g.random.choice(["Add", "Sub", "Mul", "Div"]), x, g.numbers.uniform(0.5, 2, shape) * magnitude(g, 0.2))


def standardize(g, x):
    axes = tuple(axis for axis in range(len(x.shape)) if axis != 1 or x.single.size < 8 * x.shape[1])
    numbers = np.nan_to_num(x.double, posinf=0, neginf=0)
    mean, deviation = (np.broadcast_to(f(numbers, axes), x.shape[1:2]) for f in (np.mean, np.std))
    deviation = np.where(deviation > 0, deviation, 1)
    if g.random.random() < 0.5:
        scale, bias = g.numbers.normal(1, 0.2, mean.shape), g.numbers.normal(0, 0.2, mean.shape)
        return g.add("BatchNormalization", x, scale, bias, mean, deviation**2, epsilon=2.0**-17)
    return g.add("Div", g.add("Sub", x, mean.reshape(per_channel(x))), deviation.reshape(per_channel(x)))


def square(g, x):
    return g.add("Mul", x, x) if g.random.random() < 0.5 else g.add("Pow", x, 2)


def norm(g, x):
    epsilon = g.random.choice([1e-5, 1e-6, 1e-8, 1e-12])
    if g.random.random() < 0.2:
        return g.add("LayerNormalization", x, g.numbers.normal(1, 0.2, x.shape[-1]), epsilon=epsilon)
    if g.random.random() < 0.15 and len(x.shape) == 4:
        return g.add("LRN", x, size=5, alpha=2.0**-13)
    axes = g.random.choice([[1], [len(x.shape) - 1], list(range(1, len(x.shape)))[-2:]])
    if g.random.random() < 0.5:
        x = g.add("Sub", x, g.add("ReduceMean", x, axes=axes))
    squares = square(g, x)
    total = g.add("ReduceSum", squares, axes) if g.random.random() < 0.25 else g.add("ReduceMean", squares, axes=axes)
    root = g.add("Sqrt", g.add("Add", total, epsilon))
    return g.add("Div", x, root) if g.random.random() < 0.6 else g.add("Mul", x, g.add("Reciprocal", root))


def softmax(g, x):
    axis = g.random.choice([1, len(x.shape) - 1])
    if g.random.random() < 0.25:
        x = g.add("Add", x, np.where(np.arange(x.shape[-1]) % 3 == 2, -1e9, 0))
    if g.random.random() < 0.4:
        return g.add("Softmax", x, axis=axis)
    if g.random.random() < 0.5 or np.abs(x.finite).max() > 80:
        x = g.add("Sub", x, g.add("ReduceMax", x, axes=[axis]))
    powers = g.add("Exp", x)
    return g.add("Div", powers, g.add("ReduceSum", powers, [axis]))


def root_or_logarithm(g, x):
    kind = g.random.choice(["magnitude", "energy", "Log", "Log", "Sqrt", "ratio"])
    if kind == "magnitude":
        return g.add("Sqrt", g.add("Add", square(g, x), square(g, arithmetic(g, x))))
    if kind == "energy" and len(x.shape) == 4:
        box = g.numbers.uniform(0.5, 1, [x.shape[1], x.shape[1], 3, 3])
        return g.add("Sqrt", g.add("Conv", square(g, x), box, pads=[1] * 4))
    positive = x if x.finite.min() >= 0 else g.random.choice([square, lambda g, x: g.add("Abs", x)])(g, x)
    if kind == "ratio":
        return g.add("Div", positive, g.add("Add", positive, g.random.choice([1e-10, 1e-6, positive.size])))
    return g.add("Log", g.add("Add", positive, 1e-10)) if kind == "Log" else g.add("Sqrt", positive)


def decision(g, x):
    kind = g.random.choice(["Floor", "Floor", "Round", "Greater", "Less", "Equal"])
    divisor = g.random.choice([1, 3, 9, 25, 255, x.size / 4])
    y = g.add("Div", x, divisor) if divisor != 1 else x
    if kind in ("Floor", "Round"):
        return g.add(kind, y)
    threshold = g.random.choice([0, round(float(np.median(y.finite)))])
    return g.add("Where", g.add(kind, y, float(threshold)), *g.random.choice([(1, 0), (x, 0)]))


def fill_holes(g, x):
    if g.random.random() < 0.5:
        return g.add("Where", g.add("IsNaN", x), 0, x)
    return g.add("Where", g.add("Greater", x, 0), x, 0)


def shrink(g, x):
    if g.random.random() < 0.25 and x.shape[1] > 1:
        return g.add("Slice", x, [0], [x.shape[1] - 1], [1])
    if len(x.shape) == 2 or min(x.shape[2:]) < 2:
        return g.add("Flatten", x)
    if g.random.random() < 0.4:
        return g.add("Flatten", g.add("ReduceMean", x, axes=[2, 3]))
    return g.add(g.random.choice(["MaxPool", "AveragePool"]), x, kernel_shape=[2, 2], strides=[2, 2])


def branch(g, x):
    y = g.random.choice([weighted, activation, arithmetic])(g, x)
    return g.add(g.random.choice(["Add", "Add", "Mul", "Sub"]), x, y) if y.shape == x.shape else y


LAYERS = {
    weighted: 9, activation: 5, arithmetic: 3, standardize: 2, norm: 3, softmax: 1.5, root_or_logarithm: 2.5,
    decision: 2, shrink: 2, branch: 2,
}  # fmt: skip


@dataclass
class Case:
    graph: WideGraph
    input: Tensor
    output: Tensor
    # Where axis 1 of the output is joined.
    cuts: list[int]
    # For calibration: inputs of the same kind, without holes.
    samples: list[np.ndarray]


def draw_case(seed):
    g = WideGraph(seed)
    draw = input_source(g, g.random.choice(SHAPES))
    data = draw()
    samples = [draw(), data.copy() if g.random.random() < 0.5 else draw()]
    if has_holes := g.random.random() < 0.12:
        data.flat[g.numbers.integers(0, data.size, g.random.choice([1, 5]))] = np.nan
    x = first = g.tensor(data)
    cuts = []
    with np.errstate(all="ignore"):
        layers = g.random.choices(list(LAYERS), list(LAYERS.values()), k=g.random.randint(1, 5))
        if has_holes and g.random.random() < 0.6:
            layers.insert(g.random.randint(0, 1), fill_holes)
        for layer in layers:
            x = layer(g, x)
        if g.random.random() < 0.12:
            cuts = [x.shape[1]] if x.single.size >= 8 else []
            x = g.add("Concat", arithmetic(g, x), g.add("Sigmoid", x), axis=1)
    return Case(g, first, x, cuts, samples)
