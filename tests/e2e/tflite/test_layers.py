"""Convolutions, products, pools and resizes, in each arithmetic."""

import platform

import numpy as np
import pytest
from tflite_models import INTEGERS, NONE, RELU, RELU1, RELU6, SAME, VALID, Model, check, options

# The activations' type, the weights', and whether those have a scale for each channel.
ARITHMETIC = [
    ("float32", "float32", False),
    ("int8", "int8", True),
    ("int8", "int8", False),
    ("int8", "int4", True),
    ("uint8", "uint8", False),
    ("int16", "int8", True),
    ("float32", "int8", True),
    ("float32", "int8", False),
]
IN_C = [("int8", "int8", True), ("float32", "int8", True)]
# Kernel, strides, dilations, padding and activation.
WINDOWS = [
    ((3, 3), (1, 1), (1, 1), SAME, NONE),
    ((2, 5), (2, 3), (1, 1), SAME, RELU),
    ((3, 2), (1, 1), (2, 3), SAME, RELU6),
    ((1, 1), (2, 1), (1, 1), VALID, RELU1),
    ((4, 3), (3, 2), (1, 1), VALID, NONE),
]


def window_options(kind, strides, padding, activation, **more):
    return options(kind, strideH=strides[0], strideW=strides[1], padding=padding, activation=activation, **more)


@pytest.mark.parametrize("arithmetic", ARITHMETIC, ids=str)
def test_convolutions(tmp_path, arithmetic):
    dtype, stored, by_channel = arithmetic
    m = Model()
    x = m.input([2, 9, 11, 6], dtype)
    for index, (kernel, strides, dilations, padding, activation) in enumerate(WINDOWS):
        dilated = {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        filters, groups = [(70, 1), (5, 1), (6, 2 if by_channel else 1)][index % 3]
        w = m.weights([filters, *kernel, 6 // groups], stored, 0 if by_channel else None, 0.1)
        conv = window_options("Conv2D", strides, padding, activation, **dilated)
        m.op("CONV_2D", [x, w, m.bias(filters, x, w)], conv, dtype=dtype, span=12)
        if arithmetic == ("float32", "int8", False):
            continue
        times = 1 + index % 2
        w = m.weights([1, *kernel, 6 * times], stored, 3 if by_channel else None)
        conv = window_options("DepthwiseConv2D", strides, padding, activation, depthMultiplier=times, **dilated)
        m.op("DEPTHWISE_CONV_2D", [x, w, m.bias(6 * times, x, w)], conv, dtype=dtype, span=12)
    check(m, tmp_path, arithmetic in IN_C)


@pytest.mark.parametrize("arithmetic", [kind for kind in ARITHMETIC[:-1] if kind[1] != "int4"], ids=str)
def test_transposed_convolutions(tmp_path, arithmetic):
    dtype, stored, by_channel = arithmetic
    m = Model()
    x = m.input([2, 4, 5, 3], dtype)
    for kernel, strides, padding, size in [
        ((3, 3), (2, 2), SAME, (8, 10)),
        ((3, 4), (2, 3), SAME, (7, 13)),
        ((2, 3), (3, 1), VALID, (12, 7)),
        ((1, 1), (2, 2), SAME, (8, 9)),
    ]:
        w = m.weights([5, *kernel, 3], stored, 0 if by_channel else None)
        conv = window_options("TransposeConv", strides, padding, RELU if padding == VALID else NONE)
        bias = [m.bias(5, x, w)] if kernel != (3, 3) else []
        m.op("TRANSPOSE_CONV", [[2, *size, 5], w, x, *bias], conv, dtype=dtype, span=12)
    check(m, tmp_path)


def test_a_float_layer_before_a_dynamic_range_one_keeps_every_bit(tmp_path):
    m = Model()
    conv = window_options("DepthwiseConv2D", (2, 1), SAME, RELU, depthMultiplier=2, dilationWFactor=2)
    x = m.op("DEPTHWISE_CONV_2D", [m.input([2, 9, 11, 6]), m.weights([1, 3, 2, 12]), m.weights([12])], conv)
    conv = window_options("Conv2D", (1, 1), SAME, NONE)
    m.give(x, m.op("CONV_2D", [x, m.weights([5, 1, 1, 12], "int8"), m.weights([5])], conv))
    # LiteRT's builds for other CPUs fuse products with sums.
    check(m, tmp_path, in_c=True, tolerance=0 if platform.machine() == "x86_64" else 1e-2)


def test_mediapipes_transposed_convolution(tmp_path):
    m = Model()
    inputs = [m.input([1, 4, 5, 3]), m.weights([2, 2, 2, 3]), m.weights([2])]
    m.op("Convolution2DTransposeBias", inputs, np.int32([1, 2, 2]).tobytes(), shape=[1, 8, 10, 2])
    # Only the XNNPACK delegate has it.
    check(m, tmp_path, kernels="AUTO")


def test_convolutions_of_volumes(tmp_path):
    m = Model()
    x = m.input([1, 5, 6, 7, 2])
    conv = window_options("Conv3D", (2, 1), SAME, RELU, strideD=3, dilationWFactor=2)
    m.op("CONV_3D", [x, m.weights([2, 3, 2, 2, 4]), m.weights([4])], conv)
    conv = window_options("Conv3D", (2, 1), SAME, NONE, strideD=2)
    m.op("CONV_3D_TRANSPOSE", [[1, 10, 12, 7, 3], m.weights([3, 3, 2, 3, 2]), x, m.weights([3])], conv, dtype="float32")
    check(m, tmp_path)


def test_16_bit_layers_with_32_bit_sums(tmp_path):
    m = Model()
    x = m.input([1, 6, 6, 4], "int16")
    w = m.weights([5, 2, 2, 4], "int8", 0)
    conv = window_options("Conv2D", (1, 1), SAME, NONE, quantizedBiasType=2)
    m.op("CONV_2D", [x, w, m.bias(5, x, w, "int32")], conv, dtype="int16", span=12)
    w = m.weights([5, 4], "int8")
    m.op(
        "FULLY_CONNECTED",
        [x, w, m.bias(5, x, w, "int32")],
        options("FullyConnected", quantizedBiasType=2),
        dtype="int16",
        span=12,
    )
    check(m, tmp_path)


@pytest.mark.parametrize("arithmetic", [*ARITHMETIC, ("float32", "int4", True), ("int16", "int16", False)], ids=str)
def test_fully_connected(tmp_path, arithmetic):
    dtype, stored, by_channel = arithmetic
    m = Model()
    x = m.input([4, 10, 36], dtype)
    for depth, keeps, activation, asymmetric in [
        (36, True, NONE, False),
        (360, False, RELU6, True),
        (18, False, RELU, False),
    ]:
        w = m.weights([37, depth], stored, 0 if by_channel else None, 0.1)
        bias = m.bias(37, x, w) if depth != 18 else None
        sums = 4 if stored == "int16" else 0
        layer = options(
            "FullyConnected", keepNumDims=keeps, activation=activation, asymmetric=asymmetric, quantizedBiasType=sums
        )
        m.op("FULLY_CONNECTED", [x, w, bias], layer, dtype=dtype, span=12)
    check(m, tmp_path, arithmetic in IN_C)


@pytest.mark.parametrize("scales", [(1, 1, 2), (1, 1, 6), (1, 0.3, 3), (0.1, 0.7, 0.14), (1, 5, 98)], ids=str)
def test_ties_fall_as_in_each_of_litert_s_roundings(tmp_path, scales):
    m = Model()
    x = m.input([1, 256, 1, 1], "int8", np.arange(-128, 128).reshape(1, 256, 1, 1), scale=scales[0])
    factors, result = np.arange(1, 50).reshape(-1, 1, 1, 1), {"dtype": "int8", "scale": scales[2]}
    w = m.constant(factors, "int8", scale=scales[1])
    bias = m.constant(np.zeros(49), scale=x.scale * w.scale)
    m.op("CONV_2D", [x, w, bias], window_options("Conv2D", (1, 1), VALID, NONE), **result)
    w = m.constant(factors.reshape(-1, 1), "int8", scale=scales[1])
    m.op("FULLY_CONNECTED", [x, w, None], options("FullyConnected"), **result)
    check(m, tmp_path)


@pytest.mark.parametrize(
    "types", [("float32",) * 2, ("int8",) * 2, ("int16",) * 2, ("int16", "int8"), ("float32", "int8")], ids=str
)
def test_batch_matmul(tmp_path, types):
    m = Model()
    for a, b, adjoint_a, adjoint_b in [
        ([2, 3, 5, 8], [2, 3, 8, 4], False, False),
        ([2, 1, 8, 5], [3, 4, 8], True, True),
        ([3, 5, 8], [8, 4], False, False),
    ]:
        # With two batch axes, LiteRT's dynamic-range kernel reads the wrong rows' scales.
        if types == ("float32", "int8") and len(b) == 4:
            a, b = a[1:], b[1:]
        right = m.input(b, types[1], span=1) if types[0] == types[1] else m.weights(b, types[1])
        product = options("BatchMatMul", adjX=adjoint_a, adjY=adjoint_b, asymmetric=adjoint_a)
        m.op("BATCH_MATMUL", [m.input(a, types[0]), right], product, dtype=types[0], span=12)
    check(m, tmp_path)


@pytest.mark.parametrize("dtype", ["float32", *INTEGERS])
def test_pools(tmp_path, dtype):
    m = Model()
    x = m.input([2, 9, 11, 5], dtype)
    for kernel, strides, _, padding, activation in [*WINDOWS, ((12, 12), (1, 4), None, SAME, NONE)]:
        pool = window_options("Pool2D", strides, padding, activation, filterHeight=kernel[0], filterWidth=kernel[1])
        for kind in ["AVERAGE", "MAX"] + ["L2"] * (dtype == "float32"):
            m.op(kind + "_POOL_2D", [x], pool)
    check(m, tmp_path)


@pytest.mark.parametrize("dtype", ["float32", *INTEGERS])
def test_resizes(tmp_path, dtype):
    m = Model()
    x = m.input([2, 6, 7, 3], dtype)
    for size in [(12, 14), (13, 9), (4, 1), (9, 41)]:
        for corners, centres in [(False, False), (True, False), (False, True)]:
            where = {"alignCorners": corners, "halfPixelCenters": centres}
            m.op("RESIZE_BILINEAR", [x, size], options("ResizeBilinear", **where))
            m.op("RESIZE_NEAREST_NEIGHBOR", [x, size], options("ResizeNearestNeighbor", **where))
    check(m, tmp_path, dtype == "uint8")
