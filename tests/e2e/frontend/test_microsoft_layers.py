"""ONNX Runtime's fused layers, activations and norms, beside ONNX Runtime."""

import numpy as np
import pytest
from runtime_nodes import Fixed, Node, Open, compare, integers, scales


def standard(op, inputs, **attributes):
    return Node(op, inputs, domain="", **attributes).run()[0]


def fused_conv(d):
    choices = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "HardSwish": 0, "LeakyRelu": 1, "Clip": 2, "HardSigmoid": 2, None: 0}
    activation, rank, groups = d.choice(list(choices)), d.randint(1, 3), d.randint(1, 2)
    attributes = d.window(rank) | {"group": groups}
    x, weights = d.floats(2, 2 * groups, *d.sizes(rank, 5, 7)), d.floats(2 * groups, 2, *attributes["kernel_shape"])
    residual = d.maybe(d.floats(*standard("Conv", [x, weights], **attributes).shape))
    attributes |= {"activation": activation, "activation_params": [0.3, 0.6][: choices[activation]] or None}
    return Node(
        "FusedConv",
        [
            Open(x, "B"),
            Fixed(weights),
            d.maybe(d.floats(2 * groups)),
            None if residual is None else Open(residual, "B"),
        ],
        **attributes,
    )


def fused_gemm(d):
    choices = dict.fromkeys(["Relu", "Tanh", "Sigmoid", "Softplus", "Softsign"], ())
    choices |= dict.fromkeys(["Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)) | {"Selu": ("alpha", "gamma")}
    choices |= dict.fromkeys(["HardSigmoid", "ScaledTanh", "ParametricSoftplus"], ("alpha", "beta"))
    activation = d.choice(list(choices))
    attributes = {f"activation_{name}": d.uniform(0.1, 0.9) for name in choices[activation]}
    attributes |= {"transA": d.flag(), "transB": d.flag(), "alpha": d.maybe(0.5), "beta": d.maybe(2.0)}
    return Node(
        "FusedGemm", [d.floats(4, 4), d.floats(4, 4), d.maybe(d.floats(4))], activation=activation, **attributes
    )


def fused_matmul(d):
    attributes = {"transA": d.flag(), "transB": d.flag(), "alpha": d.maybe(0.25)}
    if d.flag():
        shapes = d.choices([[3], [3, 3], [2, 3, 3], [2, 1, 3, 3]], k=2)
        attributes["transA"] &= len(shapes[1]) > 1
        return Node(d.choice(["FusedMatMul", "TransposeMatMul"]), [d.floats(*s) for s in shapes], **attributes)
    attributes |= {"transBatchA": d.flag(), "transBatchB": d.flag()}
    return Node("FusedMatMul", [d.floats(3, 3, 3, 3), d.floats(3, 3, 3, 3)], **attributes)


def channels_last(d):
    window = d.window(2)
    if d.flag():
        x = integers(d, d.choice([np.int8, np.uint8]), 2, 6, 7, 3)
        return Node("NhwcMaxPool", [Open(x, "B")], ceil_mode=d.flag(), **window)
    x, weights, bias = d.floats(2, 3, 6, 7), d.floats(4, 3, *window["kernel_shape"]), d.floats(4)
    x, weights, y = (np.moveaxis(a, 1, 3) for a in (x, weights, standard("Conv", [x, weights, bias], **window)))
    return Node("NhwcConv", [Open(x, "B"), weights, bias], expected=[y], **window)


def activations(d):
    x, bias = Open(d.floats(2, 3, 6) * 2, "B", "S"), d.floats(6)
    return d.choice(
        [
            Node("Gelu", [x]),
            Node("BiasGelu", [x, bias]),
            Node("FastGelu", [x, d.maybe(bias)]),
            Node("QuickGelu", [x], alpha=d.choice([None, 1.0, -0.5])),
            Node("ScaledSiLU", [x, d.maybe(np.float32(0.3))], alpha=d.maybe(2.0)),
            Node("GatedAdd", [x, Open(d.floats(2, 3, 6), "B", "S"), Open(d.floats(2, 3, 1), "B", "S")]),
        ]
    )


def gpu_activations(d):
    """Their schemas define them by operators that do run on the CPU."""
    x, bias, other = d.floats(2, 3, 6), d.floats(6), d.floats(6, 6)
    left, right = np.split(x + bias, 2, -1)
    return d.choice(
        [
            Node("BiasAdd", [x, bias, x * x], expected=[x + bias + x * x]),
            Node("BiasSplitGelu", [x, bias], expected=[left * standard("Gelu", [right])]),
            Node("GemmFastGelu", [x, other, bias], expected=Node("FastGelu", [x @ other, bias]).run()),
        ]
    )


def skip_norm(d):
    skip = d.choice([Open(d.floats(2, 3, 8), "B", "S"), Open(d.floats(1, 3, 8), None, "S"), Open(d.floats(3, 8), "S")])
    inputs = [Open(d.floats(2, 3, 8), "B", "S"), skip, d.floats(8), d.maybe(d.floats(8))]
    op = d.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    inputs += [] if "Simplified" in op else [d.maybe(d.floats(8))]
    return Node(op, inputs, d.choice([1, 4, [True, False, False, True]]), epsilon=d.maybe(0.1))


def old_layer_norm(d):
    axis = d.axis(3)
    x, tail = d.floats(2, 3, 4), (2, 3, 4)[axis:]
    attributes = {"axis": axis, "epsilon": d.maybe(0.1), "stash_type": d.maybe(1), "domain": "", "opset": 12}
    if d.flag():
        return Node("SimplifiedLayerNormalization", [x, d.floats(*tail)], d.randint(1, 2), **attributes)
    return Node("LayerNormalization", [x, d.floats(*tail), d.maybe(d.floats(*tail))], d.choice([1, 3]), **attributes)


def embedding(d):
    def ids(end, batch=2):
        return Open(np.int32(d.indices((batch, 3), 0, end)), "B" if batch == 2 else None, "S")

    segments, mask = d.maybe(ids(2)), d.maybe(ids(2))
    shapes = [(9, 8), (12, 8), segments and (2, 8), (8,), (8,)]
    if d.flag():
        inputs = [ids(9), segments, *(s and Fixed(d.floats(*s)) for s in shapes), mask]
        inputs.append(d.maybe(ids(12, d.randint(1, 2))))
        return Node(
            "EmbedLayerNormalization", inputs, d.randint(2, 3), epsilon=d.maybe(0.1), mask_index_type=d.maybe(1)
        )
    inputs = [ids(9), segments, *(s and Fixed(integers(d, np.uint8, *s)) for s in shapes), mask]
    inputs += [s and Fixed(scales(d)) for s in shapes] + [s and Fixed(integers(d, np.uint8)) for s in shapes]
    return Node("QEmbedLayerNormalization", inputs, 2, epsilon=d.maybe(0.1))


def group_norm(d):
    x, gamma, beta, skip, bias = d.floats(2, 6, 3, 4), d.floats(6), d.floats(6), d.floats(2, 6), d.floats(6)
    has_skip, activation, last = d.flag(), d.flag(), d.flag()
    total = x + (skip + bias)[..., None, None] if has_skip else x
    y = standard("GroupNormalization", [total, gamma, beta], num_groups=3)
    x, total, y = (np.moveaxis(a, 1, 3 if last else 1) for a in (x, total, y / (1 + np.exp(-y)) if activation else y))
    attributes = {"groups": 3, "activation": activation, "channels_last": last}
    if has_skip:
        return Node("SkipGroupNorm", [x, gamma, beta, skip, bias], 2, expected=[y, total], **attributes)
    return Node("GroupNorm", [Open(x, "B"), gamma, beta], expected=[y], **attributes)


def gated_norm(d):
    x, gate = (Open(d.floats(2, 3, 8), "B", "S") for _ in range(2))
    return Node("GatedRMSNorm", [x, d.floats(4), gate], activation=d.choice([None, "swish", "sigmoid"]), epsilon=0.1)


def adopted(d):
    x = d.floats(2, 3, 4, 5)
    sampling = {
        "mode": d.choice([None, "nearest", "bicubic"]),
        "padding_mode": d.maybe("border"),
        "align_corners": d.flag(),
    }
    return d.choice(
        [
            Node("Range", [Fixed(np.int32(2)), Fixed(np.int32(9)), d.maybe(Fixed(np.int32(3)))]),
            Node("Trilu", [x, d.maybe(np.int64(-1))], upper=d.flag()),
            Node("GatherND", [x, np.int32(d.indices((3, 2), 0, 2))]),
            Node("ExpandDims", [x, Fixed(np.int32(d.axis(5)))]),
            Node("Pad", [x, Fixed(d.indices((1, 8), 0, 2)), d.maybe(np.float32([3]))], mode=d.maybe("edge")),
            Node("GridSample", [x, d.floats(2, 3, 3, 2)], **sampling),
        ]
    )


def others(d):
    x, pads = d.floats(2, 3, 6, 5), Fixed(d.indices(4, 0, 2))
    return d.choice(
        [
            Node("Inverse", [Open(d.floats(2, 4, 4) + 3 * np.eye(4, dtype=np.float32)[::-1], "B")]),
            Node("CDist", [Open(d.floats(3, 4), "B"), d.floats(5, 4)], metric=d.choice(["sqeuclidean", "euclidean"])),
            Node("Unique", [np.float32(d.indices(9, 0, 5))], 3),
            Node("UnfoldTensor", [Open(x, "B", None, "S")], size=2, step=d.randint(1, 3), dim=d.choice([1, 2, -1])),
            Node("ConvTransposeWithDynamicPads", [x, d.floats(3, 2, 3, 3), pads, d.maybe(d.floats(2))], strides=[2, 1]),
        ]
    )


def crop_and_resize(d):
    inputs = [
        Open(d.floats(2, 3, 6, 5), "B"),
        Open(d.floats(4, 4) * 0.3 + 0.5, "S"),
        Open(np.int32(d.indices(4, 0, 2)), "S"),
    ]
    return Node(
        "CropAndResize",
        [*inputs, Fixed(np.int32(d.sizes(2)))],
        mode=d.maybe("nearest"),
        extrapolation_value=d.maybe(7.0),
    )


GENERATORS = [fused_conv, fused_gemm, fused_matmul, channels_last, activations, gpu_activations]
GENERATORS += [skip_norm, old_layer_norm, embedding, group_norm, gated_norm, adopted, others, crop_and_resize]


@pytest.mark.parametrize("generate", GENERATORS)
def test_agrees_with_onnx_runtime(tmp_path, generate):
    compare(tmp_path, generate)
