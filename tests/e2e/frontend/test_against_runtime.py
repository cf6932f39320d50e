"""Operators with random attributes and shapes, beside ONNX Runtime. DLAC_DRAWS sets how many of each."""

import os
import random

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_models import check, dlac, floats, ints, parse, write_case

runtime = pytest.importorskip("onnxruntime")
DRAWS = int(os.environ.get("DLAC_DRAWS", "12"))
TARGET = os.environ.get("DLAC_TARGET", "reference")


class Draw(random.Random):
    def sizes(self, count, least=1, most=4):
        return [self.randint(least, most) for _ in range(count)]

    def floats(self, *shape):
        return floats(*shape, seed=self.getrandbits(32))

    def indices(self, shape, least, end):
        return np.random.default_rng(self.getrandbits(32)).integers(least, end, shape)

    def maybe(self, value):
        return value if self.flag() else None

    def flag(self):
        return self.randint(0, 1)

    def axis(self, rank):
        return self.randrange(-rank, rank)

    def window(self, rank, automatic=True):
        kernel = self.sizes(rank, 1, 3)
        window = {"kernel_shape": kernel, "strides": [self.randint(1, k) for k in kernel]}
        if automatic and self.flag():
            return window | {"auto_pad": self.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
        return window | {"pads": [self.randrange(k) for k in kernel * 2], "dilations": self.sizes(rank, 1, 2)}


# Each generator gives an operator, its inputs, its attributes and its number of outputs.


def recurrent(d):
    op, gates, activations = d.choice([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    steps, batch, width, hidden = d.sizes(4)
    direction = d.choice(["forward", "reverse", "bidirectional"])
    ways = 2 if direction == "bidirectional" else 1
    inputs = [d.floats(steps, batch, width), d.floats(ways, gates * hidden, width)]
    inputs += [d.floats(ways, gates * hidden, hidden), d.maybe(d.floats(ways, 2 * gates * hidden))]
    inputs += [d.maybe(np.int32(d.sizes(batch, 0, steps))), d.maybe(d.floats(ways, batch, hidden))]
    attributes = {"hidden_size": hidden, "direction": direction, "clip": d.maybe(1.5)}
    if d.flag():
        attributes["activations"] = d.choices(["Relu", "Tanh", "Sigmoid", "Softsign"], k=ways * activations)
    if op == "GRU":
        attributes["linear_before_reset"] = d.flag()
    if op == "LSTM":
        inputs += [d.maybe(d.floats(ways, batch, hidden)), d.maybe(d.floats(ways, 3 * hidden))]
        attributes["input_forget"] = d.flag()
    return op, inputs, attributes, 3 if op == "LSTM" else 2


def pool(d):
    rank, op = d.randint(1, 3), d.choice(["MaxPool", "AveragePool", "LpPool"])
    own = {"MaxPool": {"storage_order": d.flag()}, "AveragePool": {"count_include_pad": d.flag()}, "LpPool": {"p": 3}}
    attributes = d.window(rank) | own[op] | {"ceil_mode": d.flag()}
    return op, [d.floats(2, 2, *d.sizes(rank, 5, 8))], attributes, 2 if op == "MaxPool" else 1


def convolution(d):
    rank, groups, op = d.randint(1, 3), d.randint(1, 2), d.choice(["Conv", "ConvTranspose"])
    attributes = d.window(rank) | {"group": groups}
    if op == "ConvTranspose" and "auto_pad" not in attributes:
        attributes["output_padding"] = [d.randrange(stride) for stride in attributes["strides"]]
    weights = d.floats(2 * groups, 2, *attributes["kernel_shape"])
    return op, [d.floats(2, 2 * groups, *d.sizes(rank, 5, 7)), weights, d.maybe(d.floats(2 * groups))], attributes, 1


def odd_windows(d):
    """Narrower than their strides, or wider than their images."""
    rank, op = d.randint(1, 2), d.choice(["MaxPool", "AveragePool", "LpPool", "Conv", "ConvTranspose"])
    kernel, strides = d.sizes(rank), d.sizes(rank, 1, 6)
    attributes = {"kernel_shape": kernel, "strides": strides, "ceil_mode": d.flag()}
    if op.startswith("Conv") or d.flag():
        sizes = d.sizes(rank, 1, 13)
        attributes["auto_pad"] = d.choice(["SAME_UPPER", "SAME_LOWER"])
    else:
        sizes = [max(k - d.randrange(stride), 1) for k, stride in zip(kernel, strides, strict=True)]
        if d.flag():
            attributes |= {"version": 17, "ceil_mode": None}
    x = d.floats(2, 2, *sizes)
    if op.startswith("Conv"):
        return op, [x, d.floats(2, 2, *kernel)], attributes | {"ceil_mode": None}, 1
    own = {"MaxPool": {"storage_order": d.flag()}, "AveragePool": {"count_include_pad": d.flag()}, "LpPool": {"p": 3}}
    return op, [x], attributes | own[op], 2 if op == "MaxPool" else 1


def unpool(d):
    sizes, extra = d.sizes(2), d.sizes(2, 0, 1)
    shape = [2, 2, *(2 * size + more for size, more in zip(sizes, extra, strict=True))]
    indices = np.reshape(d.sample(range(np.prod(shape)), 4 * np.prod(sizes)), (2, 2, *sizes))
    return (
        "MaxUnpool",
        [d.floats(*indices.shape), indices, ints(*shape)],
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        1,
    )


def reduction(d):
    op = "Reduce" + d.choice("L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split())
    x, axes = abs(d.floats(*d.sizes(3))), [d.axis(3) for _ in range(d.randint(1, 4))]
    if op == "ReduceSum" or d.flag():
        return op, [x, ints(*axes)], {"keepdims": d.flag()}, 1
    return op, [x], {"keepdims": d.flag(), "axes": axes, "version": 17}, 1


def slicing(d):
    axes = d.sample(range(-3, 0), d.randint(1, 3))
    starts, ends = (d.choices([*range(-6, 7), 2**62, -(2**63)], k=len(axes)) for _ in range(2))
    steps = d.choices([-3, -1, 1, 2], k=len(axes))
    return "Slice", [d.floats(*d.sizes(3, 1, 5)), ints(*starts), ints(*ends), ints(*axes), ints(*steps)], {}, 1


def padding(d):
    mode = d.choice(["constant", "edge", "reflect", "wrap"])
    pads = d.sizes(4, -1 if mode == "constant" else 0, 2)
    return "Pad", [d.floats(2, 3, 4), ints(*pads), d.maybe(np.float32(3)), ints(-1, 1)], {"mode": mode}, 1


def resize(d):
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "half_pixel_symmetric", "align_corners"]
    mode, coordinates = d.choice(["nearest", "linear", "cubic"]), d.choice([*modes, "tf_crop_and_resize"])
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    if mode == "nearest":
        attributes["nearest_mode"] = d.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    if mode == "cubic":
        attributes |= {"exclude_outside": d.flag(), "cubic_coeff_a": d.maybe(-0.5)}
    if mode != "nearest" and "crop" not in coordinates:
        attributes["antialias"] = d.flag()
    x, roi = d.floats(1, 2, *d.sizes(2, 3, 10)), None
    scales = np.float32([1, 1, *d.choices([0.5, 0.7, 1, 1.1, 1.5, 2], k=2)])
    size = [scales] if d.flag() else [None, ints(1, 2, *d.sizes(2, 1, 9))]
    if "crop" in coordinates:
        # ONNX Runtime ignores the region along an axis that keeps its size.
        roi = np.float32([0, 0, d.uniform(-0.2, 0.4), 0, 1, 1, d.uniform(0.6, 1.2), 0.9])
        size = [None, ints(1, 2, *(length + d.choice([-2, -1, 3]) for length in x.shape[2:]))]
    return "Resize", [x, roi, *size], attributes, 1


def grid_sample(d):
    rank = d.randint(2, 3)
    attributes = {"mode": d.choice(["linear", "nearest", "cubic"][: 5 - rank]), "align_corners": d.flag()}
    attributes["padding_mode"] = d.choice(["zeros", "border", "reflection"])
    return "GridSample", [d.floats(2, 3, *d.sizes(rank, 2, 5)), d.floats(2, *d.sizes(rank), rank)], attributes, 1


def affine_grid(d):
    rank = d.randint(2, 3)
    return "AffineGrid", [d.floats(2, rank, rank + 1), ints(2, 1, *d.sizes(rank, 2))], {"align_corners": d.flag()}, 1


def region_pool(d):
    x, corners, images = d.floats(2, 2, 7, 9), d.floats(4, 2) * 3 + 4, d.indices(4, 0, 2)
    boxes = np.hstack([corners, corners + abs(d.floats(4, 2)) * 6])
    height, width = d.sizes(2)
    attributes = {"spatial_scale": d.choice([0.5, 1.0])}
    if d.flag():
        rows = np.hstack([np.float32(images[:, None]), boxes])
        return "MaxRoiPool", [x, rows], attributes | {"pooled_shape": [height, width]}, 1
    attributes |= {"output_height": height, "output_width": width, "mode": d.choice(["avg", "max"])}
    attributes |= {"coordinate_transformation_mode": d.choice(["half_pixel", "output_half_pixel"])}
    return "RoiAlign", [x, boxes, images], attributes | {"sampling_ratio": d.randint(0, 2)}, 1


def window_positions(window, sizes):
    pads = np.reshape(window["pads"], (2, -1)).sum(0)
    extents = (np.array(window["kernel_shape"]) - 1) * window["dilations"] + 1
    return (sizes + pads - extents) // window["strides"] + 1


def deform_conv(d):
    window, sizes = d.window(2, automatic=False), d.sizes(2, 5, 7)
    groups, offset_groups = d.sizes(2, 1, 2)
    taps, positions = offset_groups * np.prod(window["kernel_shape"]), window_positions(window, sizes)
    inputs = [d.floats(2, 4, *sizes), d.floats(6, 4 // groups, *window["kernel_shape"])]
    inputs += [d.floats(2, 2 * taps, *positions), d.maybe(d.floats(6)), d.maybe(d.floats(2, taps, *positions))]
    return "DeformConv", inputs, window | {"group": groups, "offset_group": offset_groups}, 1


def col2im(d):
    # With three axes ONNX Runtime departs from ONNX's reference.
    window, sizes = d.window(2, automatic=False), d.sizes(2, 5, 7)
    count, block = np.prod(window_positions(window, sizes)), window.pop("kernel_shape")
    return "Col2Im", [d.floats(2, 2 * np.prod(block), count), ints(*sizes), ints(*block)], window, 1


def einsum(d):
    sizes = dict(zip("abcd", d.sizes(4, 2), strict=True))
    terms = ["".join(d.sample("abcd", d.randint(1, 3))) for _ in range(d.randint(1, 3))]
    inputs = [d.floats(d.choice([1, 2]), *(sizes[label] for label in term)) for term in terms]
    labels = sorted(set("".join(terms)))
    result = "->..." + "".join(d.sample(labels, d.randint(0, len(labels)))) if d.flag() else ""
    return "Einsum", inputs, {"equation": ",".join("..." + term for term in terms) + result}, 1


def elements(d):
    shape, axis = d.sizes(3), d.axis(3)
    indices = d.indices([d.randint(1, size) for size in shape], -shape[axis], shape[axis])
    if d.flag():
        return "GatherElements", [d.floats(*shape), indices], {"axis": axis}, 1
    attributes = {"axis": axis, "reduction": d.choice(["none", "add", "mul", "max", "min"])}
    return "ScatterElements", [d.floats(*shape), indices, d.floats(*indices.shape)], attributes, 1


def tuples(d):
    shape, batch, length = d.sizes(4, 2), d.flag(), d.randint(1, 3)
    indices = d.indices([*shape[:batch], *d.sizes(d.randint(0, 2)), length], -2, 2)
    if batch or d.flag():
        return "GatherND", [d.floats(*shape), indices], {"batch_dims": batch}, 1
    updates = d.floats(*indices.shape[:-1], *shape[length:])
    return "ScatterND", [d.floats(*shape), indices, updates], {"reduction": d.choice(["add", "max"])}, 1


def selection(d):
    x, axis = np.float32(d.indices(d.sizes(3, 2), 0, 3)), d.axis(3)
    return d.choice(
        [
            ("TopK", [x, ints(d.randint(1, x.shape[axis]))], {"axis": axis, "largest": d.flag()}, 2),
            ("Unique", [x], {"axis": d.maybe(axis), "sorted": d.flag()}, 4),
            ("NonZero", [x], {}, 1),
            ("Compress", [x, d.floats(2) > 0], {"axis": d.maybe(axis)}, 1),
            ("CumSum", [x, np.int64(axis)], {"exclusive": d.flag(), "reverse": d.flag()}, 1),
            ("Det", [d.floats(2, 5, 5)], {}, 1),
        ]
    )


def suppression(d):
    boxes = abs(d.floats(2, 20, 4))
    inputs = [boxes, d.floats(2, 3, 20), ints(d.randint(0, 9)), np.float32([d.random()]), d.maybe(np.float32([0.1]))]
    return "NonMaxSuppression", inputs, {"center_point_box": d.flag()}, 1


def fourier(d):
    onesided = d.flag()
    x = d.floats(2, *d.sizes(2, 2, 7), 1 if onesided else d.randint(1, 2))
    attributes = {"onesided": onesided, "inverse": 0 if onesided else d.flag()}
    return "DFT", [x, d.maybe(np.int64(d.randint(2, 8))), np.int64(d.randint(1, 2))], attributes, 1


def attention(d):
    heads, share, keys, past = d.sizes(4, 1, 3)
    # For a single query ONNX Runtime ignores is_causal, and ONNX's reference does not.
    queries = d.randint(2, 3)
    inputs = [d.floats(2, heads * share, queries, 4), d.floats(2, heads, keys, 4), d.floats(2, heads, keys, 3)]
    inputs += [d.maybe(d.floats(queries, keys + past)), d.floats(2, heads, past, 4), d.floats(2, heads, past, 3)]
    return "Attention", inputs, {"is_causal": d.flag(), "softcap": d.maybe(2.0), "scale": d.maybe(0.3)}, 3


def products(d):
    m, k, n = d.sizes(3)
    if d.flag():
        a, b = d.choice([[k], [m, k], [2, 1, m, k]]), d.choice([[k], [k, n], [3, k, n]])
        return "MatMul", [d.floats(*a), d.floats(*b)], {}, 1
    c = d.maybe(d.floats(*d.choice([[], [n], [1, n], [m, 1], [m, n]])))
    return "Gemm", [d.floats(k, m), d.floats(k, n), c], {"transA": 1, "alpha": d.maybe(0.5), "beta": d.maybe(2.0)}, 1


def quantized(d):
    def params():
        return [np.float32(d.uniform(0.02, 0.05)), np.uint8(d.randint(100, 150))]

    def tensor(*shape):
        return [np.uint8(d.indices(shape, 90, 160)), *params()]

    x, bias = tensor(1, 2, 3, 3), np.int32(d.indices(2, -500, 500))
    op, inputs, attributes = d.choice(
        [
            ("QLinearConv", [*x, *tensor(2, 2, 2, 2), *params(), bias], {}),
            ("QLinearMatMul", [*x, *tensor(3, 2), *params()], {}),
            ("com.microsoft.QLinearAdd", [*x, *tensor(3), *params()], {}),
            ("com.microsoft.QLinearMul", [*x, *tensor(3), *params()], {}),
            ("com.microsoft.QLinearSigmoid", [*x, *params()], {}),
            ("com.microsoft.QLinearLeakyRelu", [*x, *params()], {"alpha": 0.3}),
            ("com.microsoft.QLinearAveragePool", [*x, *params()], {"kernel_shape": [2, 2], "channels_last": d.flag()}),
            ("com.microsoft.QLinearGlobalAveragePool", [*x, *params()], {"channels_last": d.flag()}),
            ("com.microsoft.QLinearSoftmax", [*x, np.float32(1 / 256), np.uint8(0)], {"axis": 2, "opset": 11}),
            ("com.microsoft.QLinearConcat", [*params(), *x, *tensor(1, 1, 3, 3)], {"axis": 1}),
            ("com.microsoft.QGemm", [*tensor(3, 4), *tensor(2, 4), bias, *params()], {"transB": 1, "alpha": 0.5}),
        ]
    )
    return op, inputs, attributes, 1


GENERATORS = [quantized, recurrent, pool, convolution, slicing, padding, resize, grid_sample, affine_grid, region_pool]
GENERATORS += [deform_conv, col2im, einsum, elements, tuples, selection, suppression, fourier, attention, products]
GENERATORS += [odd_windows, unpool, reduction]
# Their sizes, places or axes are tested both as inputs and stored in the model.
TAKING_SIZES = [slicing, padding, resize, affine_grid, col2im, selection, fourier, unpool, reduction]


def one_node_model(op, inputs, attributes, output_count):
    names = ["" if array is None else f"x{index}" for index, array in enumerate(inputs)]
    outputs = [f"y{index}" for index in range(output_count)]
    tensors = [numpy_helper.from_array(np.asarray(a), name) for name, a in zip(names, inputs, strict=True) if name]
    ports = [helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims) for tensor in tensors]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    domain, _, op = op.rpartition(".")
    opset = attributes.pop("version", {"Attention": 23, "MaxRoiPool": 21, "RoiAlign": 21}.get(op, 22))
    graph = helper.make_graph([helper.make_node(op, names, outputs, domain=domain, **attributes)], "g", ports, results)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


@pytest.mark.parametrize("generate", GENERATORS)
def test_agrees_with_onnx_runtime(tmp_path, generate):
    runtime.set_default_logger_severity(3)
    for seed in range(DRAWS * (8 if generate in (odd_windows, resize) else 1)):
        op, inputs, attributes, output_count = generate(Draw(seed))
        model = one_node_model(op, inputs, attributes, output_count)
        arrays = [np.asarray(array) for array in inputs if array is not None]
        feeds = {port.name: array for port, array in zip(model.graph.input, arrays, strict=True)}
        outputs = runtime.InferenceSession(model.SerializeToString()).run(None, feeds)
        write_case(tmp_path / f"{op}_{seed}", model, (arrays, outputs))
        if generate in TAKING_SIZES:
            model.graph.initializer.extend(numpy_helper.from_array(feeds[name], name) for name in list(feeds)[1:])
            write_case(tmp_path / f"{op}_{seed}_stored", model, (arrays[:1], outputs))
    result = dlac("test", tmp_path, "--target", TARGET, "--max-data-dim", 40)
    assert result.returncode == 0, "\n".join(line for line in result.stdout.splitlines() if "PASS" not in line)


@pytest.mark.parametrize("op", ["Conv", "MaxPool", "LpPool"])
def test_narrow_windows_over_a_symbolic_size(tmp_path, op):
    operands, outputs = ("x, w", "y") if op == "Conv" else ("x", "y, i" if op == "MaxPool" else "y")
    node = f'{outputs} = {op}<kernel_shape=[2], strides=[7], auto_pad="SAME_UPPER">({operands})'
    model = parse(f"(float[1,2,N] x) => (float[1,2,M] y) {{ {node} }}", w=floats(2, 2, 2))
    session = runtime.InferenceSession(model.SerializeToString())
    data_sets = [([x], session.run(None, {"x": x})) for x in (floats(1, 2, size) for size in range(1, 17))]
    del model.graph.node[0].output[1:]
    check(tmp_path, model, *data_sets, options=["--dim", "N=1..16"], targets=[TARGET])
