"""Small random models for measuring cycles: single layers of every kind, and whole networks.

Time does not depend on the values, so each kernel's weights are all equal and the loadables compress well.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

DIGITS = Path(__file__).resolve().parent.parent / "examples/digits/model.onnx"
LATENCIES = (32, 180)
# The RTL's memory keeps up with its bus.
SYSTEM = ("--bandwidth", "200")


@dataclass
class Tensor:
    name: str
    channels: int
    height: int
    width: int


class Net:
    def __init__(self, seed: str) -> None:
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.graph = onnx.GraphProto(name="model")
        self.options: list[str] = []

    def input(self, channels: int, height: int, width: int) -> Tensor:
        name = f"x{len(self.graph.input)}"
        shape = [1, channels, height, width]
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return Tensor(name, channels, height, width)

    def cube(self, most_channels: int, least_side: int, most_side: int) -> Tensor:
        return self.input(self.between(5, most_channels), *(self.between(least_side, most_side) for _ in "hw"))

    def constant(self, values: ArrayLike) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def per_channel(self, count: int, *ones: int) -> str:
        return self.constant((0.5 + np.arange(count) % 4 / 8).reshape(count, *ones))

    def node(self, operator: str, x: Tensor, *others: str, **attributes: object) -> Tensor:
        name = f"t{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, [x.name, *others], [name], None, None, None, **attributes))
        return Tensor(name, x.channels, x.height, x.width)

    def window(self, y: Tensor, kernel: int, stride: int, pad: int) -> Tensor:
        y.height, y.width = ((size + 2 * pad - kernel) // stride + 1 for size in (y.height, y.width))
        return y

    def conv(self, x: Tensor, count: int, kernel: int, stride: int = 1, *, group: int = 1, same: bool = True) -> Tensor:
        shape, pad = (count, x.channels // group, kernel, kernel), kernel // 2 * same
        weights = self.constant(np.full(shape, 1 / np.prod(shape[1:])))
        y = self.node("Conv", x, weights, self.per_channel(count), strides=[stride] * 2, pads=[pad] * 4, group=group)
        y.channels = count
        return self.window(y, kernel, stride, pad)

    def relu(self, x: Tensor) -> Tensor:
        return self.node("Relu", x)

    def pool(self, x: Tensor, kernel: int, stride: int, operator: str = "MaxPool", pad: int = 0) -> Tensor:
        y = self.node(operator, x, kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[pad] * 4)
        return self.window(y, kernel, stride, pad)

    def mean(self, x: Tensor) -> Tensor:
        return Tensor(self.node("GlobalAveragePool", x).name, x.channels, 1, 1)

    def dense(self, x: Tensor, count: int) -> Tensor:
        size = x.channels * x.height * x.width
        weights = self.constant(np.full((size, count), 1 / size))
        return Tensor(self.node("Gemm", self.node("Flatten", x), weights, self.per_channel(count)).name, count, 1, 1)

    def join(self, *parts: Tensor) -> Tensor:
        y = self.node("Concat", parts[0], *(part.name for part in parts[1:]), axis=1)
        y.channels = sum(part.channels for part in parts)
        return y

    def finish(self, y: Tensor) -> onnx.ModelProto:
        self.graph.output.append(helper.make_empty_tensor_value_info(y.name))
        model = helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        return onnx.shape_inference.infer_shapes(model)


def conv(n: Net) -> Tensor:
    return n.relu(n.conv(n.cube(32, 5, 16), n.between(4, 32), n.pick([3, 3, 5]), same=n.pick([True, False])))


def pointwise(n: Net) -> Tensor:
    return n.relu(n.conv(n.cube(96, 3, 18), n.between(4, 64), 1))


def strided(n: Net) -> Tensor:
    return n.conv(n.cube(32, 8, 30), n.between(8, 32), n.pick([1, 3, 3, 5]), n.pick([2, 2, 3]))


def depthwise(n: Net) -> Tensor:
    x = n.cube(64, 6, 20)
    return n.relu(n.conv(x, x.channels, 3, n.pick([1, 2]), group=x.channels))


def image(n: Net) -> Tensor:
    channels = n.pick([1, 3])
    n.options = ["--input-format", "r8" if channels == 1 else "rgba8"]
    x = n.input(channels, n.between(12, 36), n.between(12, 36))
    return n.relu(n.conv(x, n.between(4, 24), n.pick([3, 3, 5]), n.pick([1, 2])))


def tiled(n: Net) -> Tensor:
    """Its input is larger than nv_small's convolution buffer."""
    return n.conv(n.input(n.between(64, 96), n.between(44, 52), n.between(44, 52)), n.between(8, 16), 1, n.pick([1, 2]))


def dense(n: Net) -> Tensor:
    return n.dense(n.cube(96, 1, 5), n.between(10, 100))


def conv_pool(n: Net) -> Tensor:
    return n.pool(n.relu(n.conv(n.cube(16, 8, 20), n.between(8, 32), n.pick([1, 3]))), n.pick([2, 3]), 2)


def conv_add(n: Net) -> Tensor:
    y = n.conv(n.cube(32, 5, 16), n.between(8, 32), n.pick([1, 3]))
    return n.relu(n.node("Add", y, n.input(y.channels, y.height, y.width).name))


def pool(n: Net) -> Tensor:
    x, kernel = n.cube(40, 6, 36), n.pick([2, 3, 3, 5])
    return n.pool(x, kernel, n.pick([1, 2]), n.pick(["MaxPool", "AveragePool"]), n.pick([0, (kernel - 1) // 2]))


def mean(n: Net) -> Tensor:
    return n.mean(n.cube(96, 3, 14))


def binary(n: Net) -> Tensor:
    x = n.cube(40, 4, 22)
    return n.node(n.pick(["Add", "Mul"]), x, n.input(x.channels, x.height, x.width).name)


def scale(n: Net) -> Tensor:
    x = n.cube(48, 2, 22)
    return n.relu(n.node("Mul", x, n.per_channel(x.channels, 1, 1)))


def table(n: Net) -> Tensor:
    return n.node(n.pick(["Sigmoid", "Tanh"]), n.cube(32, 4, 18))


def lrn(n: Net) -> Tensor:
    return n.node("LRN", n.cube(40, 4, 18), size=n.pick([3, 5]))


def rearrange(n: Net) -> Tensor:
    x = n.cube(24, 4, 16)
    if n.pick([True, False]):
        return n.node("Transpose", n.relu(x), perm=[0, 1, 3, 2])
    return n.node("Resize", x, "", n.constant([1, 1, 2, 2]))


def concat(n: Net) -> Tensor:
    x = n.cube(24, 4, 14)
    return n.join(x, n.input(n.between(5, 24), x.height, x.width))


def lenet(n: Net) -> Tensor:
    x = n.input(1, 28, 28)
    for count in (n.between(6, 20), n.between(16, 50)):
        x = n.pool(n.conv(x, count, 5, same=False), 2, 2)
    return n.dense(n.relu(n.dense(x, n.between(84, 500))), 10)


def resnet(n: Net) -> Tensor:
    width = n.between(6, 14)
    x = n.relu(n.conv(n.input(3, 32, 32), width, 3))
    for count, stride in ((width, 1), (2 * width, 2), (2 * width, 1), (4 * width, 2)):
        y = n.conv(n.relu(n.conv(x, count, 3, stride)), count, 3)
        x = n.relu(n.node("Add", y, (x if stride == 1 else n.conv(x, count, 1, stride)).name))
    return n.dense(n.mean(x), 10)


def mobilenet(n: Net) -> Tensor:
    n.options = ["--input-format", "rgba8"]
    side, width = n.between(32, 48), n.between(8, 16)
    x = n.relu(n.conv(n.input(3, side, side), width, 3, 2))
    for factor, stride in ((2, 1), (4, 2), (4, 1), (8, 2), (8, 1)):
        x = n.relu(n.conv(n.relu(n.conv(x, x.channels, 3, stride, group=x.channels)), factor * width, 1))
    return n.dense(n.mean(x), n.between(10, 100))


def squeezenet(n: Net) -> Tensor:
    side = n.between(24, 36)
    x = n.relu(n.conv(n.input(3, side, side), n.between(16, 32), 3, 2))
    for count in (n.pick([8, 16]), n.pick([16, 24])):
        squeezed = n.relu(n.conv(x, count, 1))
        x = n.pool(n.join(*(n.relu(n.conv(squeezed, 2 * count, kernel)) for kernel in (1, 3))), 3, 2)
    return n.mean(n.conv(x, 10, 1))


def perceptron(n: Net) -> Tensor:
    x = n.input(n.between(64, 400), 1, 1)
    for _ in range(3):
        x = n.node(n.pick(["Relu", "Tanh"]), n.dense(x, n.between(32, 160)))
    return n.dense(x, 10)


Maker = Callable[[Net], Tensor]
LAYERS: list[Maker] = [conv, pointwise, strided, depthwise, image, tiled, dense, conv_pool, conv_add]
LAYERS += [pool, mean, binary, scale, table, lrn, rearrange, concat]
NETWORKS: list[Maker] = [lenet, resnet, mobilenet, squeezenet, perceptron]


def draw(seed: int, layer_count: int) -> Iterator[tuple[str, onnx.ModelProto, list[str]]]:
    """Each model's name, the model, and its options for the compiler. The networks' names start with "net"."""
    makers = {f"{LAYERS[i % len(LAYERS)].__name__}_{i}": LAYERS[i % len(LAYERS)] for i in range(layer_count)}
    for name, maker in (makers | {f"net_{maker.__name__}": maker for maker in NETWORKS}).items():
        net = Net(f"{seed} {name}")
        yield name, net.finish(maker(net)), net.options
    yield "net_digits", onnx.load(DIGITS), []


def calibrate(dlac: Callable[..., object], model: onnx.ModelProto, folder: Path) -> list[str | Path]:
    """Saves the model with ranges from one random sample, and gives the compiler's arguments for both."""
    path, table, data = folder / "model.onnx", folder / "table.json", folder / "data"
    onnx.save(model, path)
    data.mkdir(exist_ok=True)
    shapes = {x.name: [size.dim_value for size in x.type.tensor_type.shape.dim] for x in model.graph.input}
    samples = {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}
    np.savez(data / "sample.npz", **samples)
    dlac("calibrate", path, "--data", data, "--method", "min-max", "-o", table)
    return [path, "--calibration", table]
