"""Functions, arithmetic, conversions, norms and reductions."""

import numpy as np
import pytest
from tflite_models import INTEGERS, NONE, RELU, RELU6, LiteRt, Model, assert_agree, check, options, run, targets

TYPES = ["float32", *INTEGERS]
# The parameters that LiteRT demands of results from 0 to 1, and from -1 to 1.
UNIT = {"int8": (1 / 256, -128), "uint8": (1 / 256, 0), "int16": (1 / 32768, 0)}
SIGNED_UNIT = {"int8": (1 / 128, 0), "uint8": (1 / 128, 128), "int16": (1 / 32768, 0)}


def fixed(dtype, table):
    return {"dtype": dtype, **dict(zip(["scale", "zero"], table.get(dtype, ()), strict=False))}


def every_number(m, dtype, least=None, **params):
    if dtype == "float32":
        data = np.linspace(-9 if least is None else 0.01, 9, 301)
    else:
        data = np.arange(np.iinfo(dtype).min if least is None else least, np.iinfo(dtype).max + 1)
    return m.input(data.shape, dtype, data, **params)


@pytest.mark.parametrize("dtype", TYPES)
def test_functions_of_every_number(tmp_path, dtype):
    m = Model()
    lacking = {
        "uint8": ["ELU", "EXP", "LOG", "ABS", "SQRT", "RSQRT"],
        "int16": ["ELU", "HARD_SWISH", "RELU_N1_TO_1", "RELU_0_TO_1"],
    }.get(dtype, [])
    for span in [0.7, 5, 24]:
        x = every_number(m, dtype, span=span)
        positive = every_number(m, dtype, 0, scale=x.scale, zero=0)
        for kind, given in [
            *[
                (kind, None)
                for kind in [
                    "RELU",
                    "RELU6",
                    "RELU_N1_TO_1",
                    "RELU_0_TO_1",
                    "HARD_SWISH",
                    "ELU",
                    "EXP",
                    "ABS",
                    "LOG",
                    "SQRT",
                    "RSQRT",
                ]
            ],
            *[("LEAKY_RELU", options("LeakyRelu", alpha=alpha)) for alpha in [0.1, 1.7, -0.4]],
            *[("GELU", options("Gelu", approximate=approximate)) for approximate in [False, True]],
        ]:
            if kind not in lacking:
                m.op(kind, [positive if kind in ["LOG", "SQRT", "RSQRT"] else x], given, dtype=dtype, span=span)
        m.op("LOGISTIC", [x], **fixed(dtype, UNIT))
        m.op("TANH", [x], **fixed(dtype, SIGNED_UNIT))
    if dtype == "int16":
        for exponent in [-12, -11, -15]:
            for kind in ["LOGISTIC", "TANH"]:
                m.op(kind, [every_number(m, dtype, scale=2.0**exponent)], **fixed(dtype, UNIT))
    check(m, tmp_path, dtype == "int8")


def test_functions_of_floats_alone(tmp_path):
    m = Model()
    x, y = m.input([41], data=np.arange(-10, 10.5, 0.5)), m.input([3, 1])
    for kind in ["SIN", "COS", "FLOOR", "CEIL", "ROUND", "NEG", "SIGN", "SQUARE", "ZEROS_LIKE"]:
        m.op(kind, [x], shape=[41])
    m.op("POW", [m.op("ABS", [y]), x])
    m.op("ADD_N", [x, m.input([41]), x])
    m.op("ATAN2", [x, m.input([41])], shape=[41])
    m.op("FAKE_QUANT", [x], options("FakeQuant", min=-3.1, max=6, numBits=5))
    check(m, tmp_path, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES")


@pytest.mark.parametrize("dtype", [*TYPES, "int32"])
def test_arithmetic(tmp_path, dtype):
    m = Model()
    for shape, activation, span in [([2, 9, 10, 11], NONE, 8), ([11], RELU, 0.5), ([2, 1, 10, 1], RELU6, 30)]:
        a, b = m.input([2, 9, 10, 11], dtype), m.input(shape, dtype, span=span)
        m.feeds[-1][m.feeds[-1] == 0] = 1
        for kind in ["Add", "Sub", "Mul"]:
            m.op(kind.upper(), [a, b], options(kind, activation=activation), dtype=dtype, span=20)
        if dtype not in ["uint8", "int16"]:
            m.op("SQUARED_DIFFERENCE", [a, b], dtype=dtype, span=100)
        if dtype != "int32":
            m.op("PRELU", [a, m.weights(shape, "int8" if dtype == "int16" else dtype)], dtype=dtype, span=8)
        for kind in ["MAXIMUM", "MINIMUM"]:
            m.op(kind, [a, m.input(shape, **a.like)])
        if dtype in ["float32", "int32"]:
            for kind in ["FLOOR_DIV", "FLOOR_MOD"]:
                m.op(kind, [a, b])
        for kind in ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"]:
            if dtype != "int16" or kind in ["LESS", "GREATER_EQUAL", "EQUAL"]:
                m.op(kind, [a, b], dtype="bool")
    check(m, tmp_path, dtype == "int8")


@pytest.mark.parametrize("dtype", [*TYPES, "int32"])
def test_division(tmp_path, dtype):
    m = Model()
    a, b = m.input([200, 1], dtype), m.input([90], dtype)
    # LiteRT shifts by more than 31 bits where a quotient is far below one step.
    for x, feed in zip([a, b], m.feeds, strict=False):
        zero, least = (0, 0.1) if x.zero is None else (x.zero, 2000 if dtype == "int16" else 20)
        feed[np.abs(feed.astype("float64") - zero) < least] = zero + np.ceil(least)
    m.op("DIV", [a, b], options("Div", activation=RELU6), dtype=dtype, span=6)
    check(m, tmp_path)


def test_16_bit_arithmetic_of_old_lstms(tmp_path):
    m = Model()
    a, b = m.input([500], "int16", scale=2**-11), m.input([500], "int16", scale=2**-15)
    m.op("ADD", [a, b], options("Add"))
    m.op("SUB", [b, a], options("Sub"), **a.like)
    m.op("ADD", [a, b], options("Add", potScaleInt16=False))
    m.op("MUL", [b, m.input([500], **b.like)], options("Mul"), dtype="int8", scale=1 / 128)
    check(m, tmp_path)


def test_logic(tmp_path):
    m = Model()
    p, q, a, b = m.input([4, 5], "bool"), m.input([4], "bool"), m.input([4, 5], "int32"), m.input([4, 5], "int32")
    m.op("LOGICAL_OR", [m.op("LOGICAL_AND", [p, m.input([5], "bool")]), m.op("LOGICAL_NOT", [m.input([4, 1], "bool")])])
    m.op("SELECT", [q, a, b], dtype="int32")
    m.op("SELECT_V2", [p, a, [7]], dtype="int32")
    m.op("BITWISE_XOR", [a, b])
    m.op("RIGHT_SHIFT", [a, [0, 1, 2, 3, 4]])
    for kind in ["REDUCE_ALL", "REDUCE_ANY"]:
        m.op(kind, [p, [1]], options("Reducer"))
    check(m, tmp_path)


def test_conversions(tmp_path):
    m = Model()
    real = m.input([1200], data=np.arange(-300, 300, 0.5))
    for dtype in INTEGERS:
        for scale in [1, 0.37]:
            m.op("QUANTIZE", [real], dtype=dtype, scale=scale, zero=0 if dtype == "int16" else 9)
        x = every_number(m, dtype)
        m.op("DEQUANTIZE", [x], dtype="float32")
        for other in INTEGERS if dtype != "int16" else ["int8", "int16"]:
            m.op("QUANTIZE", [x], dtype=other, span=6)
    m.op("QUANTIZE", [x], dtype="int32", scale=1e-5)
    m.op("QUANTIZE", [m.input([50, 3])], dtype="int8", scale=[0.01, 0.02, 0.1], zero=[0, 3, -4], axis=1)
    for dtype, axis in [("float16", None), ("int8", 1), ("int4", 0), ("uint8", None)]:
        m.op(
            "ADD", [m.op("DEQUANTIZE", [m.weights([3, 5], dtype, axis)], dtype="float32"), m.input([5])], options("Add")
        )
    for dtype in ["int32", "int64", "int16", "bool", "float16"]:
        m.op("CAST", [m.op("CAST", [real], dtype=dtype)], dtype="float32")
    m.op("BITCAST", [real], dtype="int32")
    check(m, tmp_path, in_c=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_norms(tmp_path, dtype):
    m = Model()
    for size, span, beta in [(1, 8, 1), (2, 3, 1), (10, 20, 0.5), (12, 70, 1), (300, 12, 2)]:
        x = m.input([3, 20, size], dtype, span=span)
        m.op("SOFTMAX", [x], options("Softmax", beta=beta), **fixed(dtype, UNIT))
        if dtype in ["int8", "uint8"]:
            m.op("SOFTMAX", [x], options("Softmax", beta=beta), dtype="int16", scale=1 / 65536, zero=-32768)
        if dtype != "int16":
            m.op("LOG_SOFTMAX", [x], **fixed(dtype, {"int8": (1 / 16, 127), "uint8": (1 / 16, 255)}))
            m.op("L2_NORMALIZATION", [x], options("L2Norm"), **fixed(dtype, SIGNED_UNIT))
    check(m, tmp_path, dtype == "int8")


def test_local_response_normalization(tmp_path):
    m = Model()
    lrn = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.6)
    m.op("LOCAL_RESPONSE_NORMALIZATION", [m.input([1, 3, 4, 7])], lrn)
    # The reference kernel leaves the last channel of its window out, unlike TensorFlow and this one.
    check(m, tmp_path, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES")


@pytest.mark.parametrize("dtype", [*TYPES, "int32"])
def test_reductions(tmp_path, dtype):
    m = Model()
    x = m.input([3, 7, 5, 12], dtype)
    for axes, keeps in [([1, 2], True), ([2, 1], False), ([-1], False), ([0, 3, -1], True), ([0, 1, 2, 3], False)]:
        reducer = options("Reducer", keepDims=keeps)
        m.op("MEAN", [x, axes], reducer, dtype=dtype, span=4)
        m.op("MEAN", [x, axes], reducer)
        m.op("SUM", [x, axes], reducer, dtype=dtype, span=200)
        m.op("REDUCE_MAX", [x, axes], reducer)
        m.op("REDUCE_MIN", [x, axes], reducer)
    if dtype != "int16":
        m.op("ARG_MAX", [x, -1], options("ArgMax", outputType=4), dtype="int64")
        m.op("ARG_MIN", [x, [1]], options("ArgMin", outputType=2), dtype="int32")
    m.op("TOPK_V2", [x, 3], outputs=[m.tensor([], **x.like), m.tensor([], "int32")])
    if dtype in ["float32", "int32"]:
        m.op("REDUCE_PROD", [x, [0]], options("Reducer"))
        m.op("CUMSUM", [x, 2], options("Cumsum", exclusive=True, reverse=True))
    check(m, tmp_path)


def test_fourier_transforms(tmp_path):
    m = Model()
    for shape, lengths in [([3, 1, 50], [1, 64]), ([2, 5, 20], [8, 16])]:
        spectrum = m.op("RFFT2D", [m.input(shape), lengths], dtype="complex64")
        rows = m.op("RESHAPE", [spectrum, [shape[0], -1]])
        for kind in ["COMPLEX_ABS", "REAL", "IMAG"]:
            m.op(kind, [rows], dtype="float32")
    m.op("RFFT2D", [m.input([4, 4]), [4, 4]], dtype="complex64")
    check(m, tmp_path)


def test_sums_of_bytes_that_only_tflite_micro_has(tmp_path):
    """LiteRT's ADD has the same arithmetic for two terms. Longer sums are held to real numbers."""
    pair, m = Model(), Model()
    params, result = {"scale": 0.0371, "zero": -9}, {"dtype": "int8", "scale": 0.4139, "zero": 5}
    pair.op("ADD", [pair.input([4, 90], "int8", **params) for _ in range(2)], options("Add"), **result)
    terms = [m.input([4, 90], "int8", data=feed, **params) for feed in pair.feeds]
    m.op("ADD_N", terms, **result)
    m.op("ADD_N", [*terms, terms[0]], **result)
    m.op("CUMSUM", [terms[0], -1], options("Cumsum", reverse=True), **result)
    m.op("CUMSUM", [m.input([90], "int8", data=[127] * 90, **params), 0], options("Cumsum"), **result)
    a, b, c = (feed.astype("float64") + 9 for feed in m.feeds)
    for target in targets(False):
        first, *others = run(m.save(tmp_path), m.feeds, target)
        assert_agree(["pair"], [first], LiteRt(pair.serialize())(pair.feeds))
        for got, steps in zip(others, [2 * a + b, a[:, ::-1].cumsum(1)[:, ::-1], c.cumsum()], strict=True):
            assert np.abs(got - np.clip(steps * 0.0371 / 0.4139 + 5, -128, 127)).max() <= 0.501
