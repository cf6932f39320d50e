"""QLinear operators give the very integers of ONNX Runtime. Scales in whole hundredths make many ties."""

import platform

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import check, dlac
from runtime_nodes import Fixed, Node, Open, compare, integers, run_model
from test_against_runtime import Draw

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="its kernels for other CPUs round otherwise")


def parameters(d, dtype, least=1):
    middle = 128 * (dtype == np.uint8)
    return [Fixed(np.float32(d.randint(least, 4 * least) / 100)), Fixed(dtype(middle + d.randint(-9, 9)))]


def tensor(d, dtype, *shape):
    return [integers(d, dtype, *shape), *parameters(d, dtype)]


def weights(d, channels, *shape):
    each = d.choice([(), (channels,)])
    scales = np.float32(d.indices(each, 1, 3) / 4)
    return [Fixed(integers(d, np.int8, *shape) // 32), Fixed(scales), Fixed(np.zeros(each, np.int8))]


def products(d):
    dtype, bias = d.choice([np.int8, np.uint8]), d.maybe(Fixed(np.int32(d.indices(8, -99, 99))))
    result = parameters(d, dtype, 3)
    if d.flag():
        group = d.choice([1, 8])
        inputs = [*tensor(d, dtype, 2, 8, 9, 9), *weights(d, 8, 8, 8 // group, 3, 3), *result, bias]
        return Node("QLinearConv", inputs, domain="", group=group, pads=[1, 0, 1, 1])
    if d.flag():
        return Node("QLinearMatMul", [*tensor(d, dtype, 2, 60, 9), *weights(d, 8, 9, 8), *result], domain="")
    inputs = [*tensor(d, dtype, 9, 90), *weights(d, 8, 8, 9), bias, *d.choice([result, result, []])]
    return Node("QGemm", inputs, transA=1, transB=1, alpha=d.maybe(0.5))


def arithmetic(d):
    dtype, whole = d.choice([np.int8, np.uint8]), (2, 30, 40)
    shapes = [whole, d.choice([whole, (40,), (30, 1), (1,)])][:: d.choice([1, -1])]
    inputs = [*tensor(d, dtype, *shapes[0]), *tensor(d, dtype, *shapes[1]), *parameters(d, dtype, 2)]
    return Node(d.choice(["QLinearAdd", "QLinearAdd", "QLinearMul"]), inputs)


def pools(d):
    dtype, is_last = d.choice([np.int8, np.uint8]), d.flag()
    x = integers(d, dtype, *((3, 2, 3, 200) if is_last else (3, 200, 2, 3)))
    inputs = [Open(x, "B"), *parameters(d, dtype), *parameters(d, dtype)]
    if kernel := d.choice([None, [2, 2], [2, 3]]):
        return Node("QLinearAveragePool", inputs, kernel_shape=kernel, channels_last=is_last)
    return Node("QLinearGlobalAveragePool", inputs, channels_last=is_last)


def softmax(d):
    result = [Fixed(np.float32(1 / d.uniform(256, 300))), Fixed(np.uint8(0))]
    node = Node("QLinearSoftmax", [*tensor(d, np.uint8, 4, 3, 5), *result], axis=1)
    node.node.attribute.append(helper.make_attribute("opset", d.choice([11, 13])))
    return node


def reduce_mean(d):
    """ONNX Runtime has only its schema."""
    dtype, axes, keeps = d.choice([np.int8, np.uint8]), d.choice([[1], [-1], [1, 2]]), d.flag()
    x, zero = integers(d, dtype, 2, 3, 5), d.maybe(dtype(7))
    # An odd count of even steps has no ties.
    steps = np.rint((x - np.float64(3)).mean(tuple(axes), keepdims=bool(keeps)) * 2) + (zero or 0)
    expected = [steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)]
    inputs = [Open(x, "B"), np.float32(0.5), dtype(3), np.float32(0.25), zero]
    return Node("QLinearReduceMean", inputs, axes=axes, keepdims=keeps, expected=expected)


@pytest.mark.parametrize("generate", [products, arithmetic, pools, softmax, reduce_mean])
def test_operator_gives_the_same_integers(tmp_path, generate):
    compare(tmp_path, generate, draws=24)


def residual_network():
    d, nodes, constants, encodings = Draw(1), [], [], {}

    def stored(operand):
        constants.append(numpy_helper.from_array(np.asarray(operand.array), f"c{len(constants)}"))
        return constants[-1].name

    def add(op, sources, name, *, filters=(), least=3, domain="com.microsoft", **attributes):
        encodings[name] = [stored(operand) for operand in parameters(d, np.uint8, least)]
        inputs = [word for source in sources for word in (source, *encodings.get(source, ()))]
        inputs += [*map(stored, filters), *encodings[name]]
        if filters:
            inputs.append(stored(Fixed(np.int32(d.indices(32, -99, 99)))))
        nodes.append(helper.make_node(op, inputs, [name], domain=domain, **attributes))

    add("QuantizeLinear", ["x"], "q", least=1, domain="")
    add("QLinearConv", ["q"], "a", filters=weights(d, 32, 32, 32, 3, 3), least=9, domain="", pads=[1] * 4)
    add("QLinearConv", ["a"], "b", filters=weights(d, 32, 32, 1, 3, 3), least=9, domain="", pads=[1] * 4, group=32)
    add("QLinearAdd", ["a", "b"], "c", least=12)
    add("QLinearLeakyRelu", ["c"], "e", least=12, alpha=0.1)
    add("QLinearGlobalAveragePool", ["e"], "f", least=6, channels_last=0)
    add("QLinearMul", ["e", "f"], "g", least=40)
    add("QLinearAveragePool", ["g"], "h", least=30, kernel_shape=[2, 2])
    nodes.append(helper.make_node("DequantizeLinear", ["h", *encodings["h"]], ["y"]))
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 32, size, size])]
        for name, size in [("x", 12), ("y", 11)]
    ]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(helper.make_graph(nodes, "g", *ports, constants), ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize("goal", ["speed", "size"])
def test_network_gives_the_same_integers_in_c(tmp_path, goal):
    model, x = residual_network(), np.float32(Draw(2).floats(1, 32, 12, 12))
    expected = run_model(model.SerializeToString(), {"x": x})
    assert len(np.unique(expected[0])) > 50
    check(tmp_path, model, ([x], expected), options=["--optimize", goal], targets=["c"])


def test_nvdla_gets_the_real_scales(tmp_path):
    model = tmp_path / "model.onnx"
    model.write_bytes(residual_network().SerializeToString())
    result = dlac("compile", model, "-o", tmp_path / "out", "--print-after", "import")
    assert result.returncode == 0, result.stderr
    assert "dequantize(" in result.stderr and "fn=round" not in result.stderr
