"""Tensors that one int8 scale would destroy: each is computed right, or refused and then right with the fallback."""

import json
import subprocess

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import read_tensor, save_model

SMALL, FULL = ["--config", "nv_small"], ["--precision", "int8"]


class Net:
    """A model with one input. Each method of an operator's name adds such a node."""

    def __init__(self, x):
        self.input, self.nodes, self.rng = x.astype(np.float32), [], np.random.default_rng(1)

    def constant(self, value):
        array = np.asarray(value)
        tensor = numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array)
        return self.Constant(value=tensor)

    def __getattr__(self, operator):
        def add(*operands, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in operands]
            self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
            return self.nodes[-1].output[0]

        return add

    def conv(self, x, gains, input_gains=(1,) * 16):
        weights = self.rng.normal(0, 0.25, (len(gains), len(input_gains))) * np.outer(gains, input_gains)
        return self.Conv(x, weights[:, :, None, None])

    def rounded(self, x, step, zero=0):
        params = step, np.int8(zero)
        return self.DequantizeLinear(self.QuantizeLinear(x, *params), *params)

    def head(self, x="x"):
        """Boxes in pixels, and scores."""
        return self.Mul(self.Sigmoid(self.conv(x, [1] * 4)), 640.0), self.Sigmoid(self.conv(x, [1] * 4))


def noise(*shape):
    return np.random.default_rng(0).normal(0, 1, shape)


def image():
    return Net(noise(1, 16, 8, 8))


@pytest.fixture
def run(dlac, tmp_path):
    def results(options):
        dlac("run", "model.onnx", "--input", "x.npy", "--output-dir", "out", *options)
        return [read_tensor(path) for path in sorted(tmp_path.glob("out/output_*.pb"))]

    def check(net, outputs, options, parts=lambda y: [y], table=True, refusal=None, bound=0.04):
        outputs = [outputs] if isinstance(outputs, str) else outputs
        save_model(tmp_path / "model.onnx", net.nodes, {"x": net.input.shape}, dict.fromkeys(outputs))
        np.save(tmp_path / "x.npy", net.input)
        if table:
            dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
            options = [*options, "--calibration", "table.json"]
        if refusal and "nv_small" in options:
            message = dlac("compile", "model.onnx", *options, "-o", "net", status=2)
            assert refusal in message and "--fallback c" in message
            options = [*options, "--fallback", "c"]
        for got, expected in zip(results(options), results(["--target", "reference"]), strict=True):
            for ours, right in zip(parts(got), parts(expected), strict=True):
                assert np.linalg.norm(ours - right) <= bound * np.linalg.norm(right)
        dlac("verify", "model.onnx", "--input", "x.npy", *options)

    return check


def halves(axis):
    return lambda y: np.split(y, 2, axis)


def along(axis):
    return lambda y: np.moveaxis(y, axis, 0)


def three_heads(n):
    def head(gain):
        parts = [n.Transpose(part, perm=[0, 2, 3, 1]) for part in n.head(n.Mul("x", gain))]
        return n.Reshape(n.Concat(*parts, axis=3), [1, -1, 8])

    return n.Concat(head(0.5), head(1.5), head(2.0), axis=1)


UNEQUAL = [30] * 4 + [0.05] * 4
CORNERS = np.eye(8)
CORNERS[:4, :4] = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]


def channels(first, second):
    return np.repeat([first, second], 4).reshape(8, 1, 1)


def rows_of_boxes(n):
    return n.Transpose(n.Reshape(n.Concat(*n.head(), axis=1), [1, 8, 64]), perm=[0, 2, 1])


def padded_terms(n):
    boxes, scores = n.head()
    return n.Add(n.Pad(boxes, [0, 0, 0, 0, 0, 4, 0, 0]), n.Pad(scores, [0, 4, 0, 0, 0, 0, 0, 0]))


def masked_terms(n):
    y = n.conv("x", [1] * 8)
    return n.Add(n.Mul(n.Tanh(y), channels(300.0, 0)), n.Mul(n.Sigmoid(y), channels(0, 1.0)))


def decoded(n, logits=None):
    """As YOLO does it: a factor for each channel, and then each cell's place."""
    cells = np.zeros((8, 8, 8))
    cells[:2] = 32.0 * np.indices((8, 8))
    factors = np.array([32.0, 32, 256, 256, 1, 1, 1, 1]).reshape(8, 1, 1)
    return n.Add(n.Mul(n.Sigmoid(logits or n.conv("x", [1] * 8)), factors), cells)


JOINED = {
    "channels": (lambda n: n.Concat(*n.head(), axis=1), halves(1)),
    "rows": (lambda n: n.Concat(*n.head(), axis=2), halves(2)),
    "columns, flattened": (lambda n: n.Flatten(n.Concat(*n.head(), axis=3)), lambda y: halves(1)(y.reshape(-1, 16))),
    "transposed": (
        lambda n: n.Transpose(n.Reshape(n.Concat(*n.head(), axis=1), [1, 8, 64]), perm=[0, 2, 1]),
        halves(2),
    ),
    "three heads": (three_heads, halves(2)),
    "pooled": (lambda n: n.MaxPool(n.Relu(n.Concat(*n.head(), axis=1)), kernel_shape=[2, 2]), halves(1)),
    "padded": (lambda n: n.Pad(n.Concat(*n.head(), axis=1), [0, 0, 1, 1] * 2), halves(1)),
    "maxima": (lambda n: n.ReduceMax(n.Concat(*n.head(), axis=1), axes=[2, 3]), halves(1)),
    "depthwise": (lambda n: n.Conv(n.Concat(*n.head(), axis=1), np.ones((8, 1, 2, 2)), group=8), halves(1)),
    "unequal terms": (lambda n: n.Add(n.Sigmoid("x"), np.repeat([640.0, 0], 8).reshape(16, 1, 1)), halves(1)),
    "sliced": (lambda n: n.Tanh(n.Slice(n.Concat(*n.head(), axis=1), [4], [8], [1])), along(0)),
    "convolved": (lambda n: n.conv(n.Concat(*n.head(), axis=1), [1] * 8, [1 / 640] * 4 + [1] * 4), along(0)),
    "unequal kernels": (lambda n: n.conv("x", [500, 500, 1, 0.01]), along(1)),
    "unequal kernels inside": (lambda n: n.conv(n.Relu(n.conv("x", [500, 1] * 4)), [1] * 8, [0.002, 1] * 4), along(0)),
    "negligible term": (lambda n: n.Add(n.conv("x", [1e-6] * 8), n.conv("x", [1e4] * 8)), along(0)),
    "clipped": (lambda n: n.Clip(n.Concat(*n.head(), axis=1), 0.0, 600.0), halves(1)),
    "gated": (lambda n: n.Mul(n.Concat(*n.head(), axis=1), n.Sigmoid(n.conv("x", [1] * 8))), halves(1)),
    "means": (lambda n: n.GlobalAveragePool(n.Concat(*n.head(), axis=1)), halves(1)),
    "two passes": (lambda n: n.Add(n.Concat(*n.head(), axis=1), n.Concat(*n.head(), axis=1)), halves(1)),
    "corners by a product": (lambda n: n.MatMul(rows_of_boxes(n), CORNERS), halves(2)),
    "corners by a convolution": (
        lambda n: n.Conv(n.Concat(*n.head(), axis=1), CORNERS.T[:, :, None, None]),
        halves(1),
    ),
    "padded terms": (padded_terms, halves(1)),
    "masked terms": (masked_terms, halves(1)),
    "residual": (lambda n: n.Add(n.conv("x", UNEQUAL), n.conv("x", UNEQUAL)), halves(1)),
    "exponential": (lambda n: n.Exp(n.Add(n.conv("x", [0.3] * 8), channels(5.0, -1))), halves(1)),
    "function of a layer": (lambda n: n.Softplus(n.conv("x", UNEQUAL)), halves(1)),
    "transposed convolution": (
        lambda n: n.ConvTranspose("x", noise(16, 8, 2, 2) * channels(30, 0.05), strides=[2, 2]),
        halves(1),
    ),
    "small constants": (lambda n: n.Concat(n.head()[0], np.full((1, 4, 8, 8), 0.2), axis=1), halves(1)),
    "cells": (decoded, halves(1)),
    "cells and strides": (lambda n: n.Mul(decoded(n), np.where(channels(1, 0), [1.0, 2] * 4, 1)), halves(1)),
    "unequal factors": (lambda n: n.Mul(n.Tanh("x"), np.geomspace(1e-3, 1e3, 8)), along(3)),
}


@pytest.mark.parametrize("options", [SMALL, FULL])
@pytest.mark.parametrize("name", JOINED)
def test_parts_keep_their_own_scales(run, name, options):
    net, (build, parts) = image(), JOINED[name]
    run(net, build(net), options, parts)


def test_parts_keep_their_scales_through_the_fallback(run):
    net = image()
    run(net, net.Concat(*net.head(net.CumSum("x", 3)), axis=1), [*SMALL, "--fallback", "c"], halves(1))


@pytest.mark.parametrize("options", [SMALL, FULL])
def test_parts_that_a_quantised_model_joins_in_floats(run, options):
    net = image()
    logits = net.rounded("x", 0.03)
    boxes = net.rounded(net.Mul(logits, 100.0), 3.0)
    run(net, net.Concat(boxes, net.Sigmoid(logits), axis=1), options, halves(1), table=False)


def test_a_quantised_model_decodes_boxes_without_a_table(run):
    net = Net(noise(1, 8, 8, 8))
    run(net, decoded(net, net.rounded("x", 0.03)), SMALL, halves(1), table=False)


BY_TURNS = [30, 0.05] * 8
REJOINED = {
    "sum": lambda n: n.Add(n.conv("x", BY_TURNS), n.conv("x", BY_TURNS)),
    "function": lambda n: n.Softplus(n.conv("x", BY_TURNS)),
    "exponential": lambda n: n.Exp(n.Add(n.conv("x", [0.3] * 16), np.tile([5.0, -1], 8).reshape(16, 1, 1))),
}


@pytest.mark.parametrize("options", [SMALL, FULL])
@pytest.mark.parametrize("name", REJOINED)
def test_parts_that_cannot_keep_their_scales_leave_int8(run, name, options):
    net = image()
    run(net, REJOINED[name](net), options, lambda y: [y[:, ::2], y[:, 1::2]], refusal="too coarse")


def shut(n, bias):
    return n.Add(n.conv("x", [1] * 16), np.tile([0, bias], 8).reshape(16, 1, 1))


ORDINARY = {
    "dead channels": lambda n: n.Add(n.Relu(shut(n, -2.5)), n.Relu(shut(n, -2.5))),
    "shut gates": lambda n: n.Mul(y := shut(n, -8.0), n.Sigmoid(y)),
    "unseen classes": lambda n: n.Sigmoid(shut(n, -9.0)),
    "softmax": lambda n: n.Softmax(shut(n, -6.0), axis=1),
    "dark border": lambda n: n.Softsign(n.conv("x", [0.2] * 16)),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_channels_that_the_data_leaves_small_are_not_parts(run, name):
    net = Net(noise(1, 16, 8, 8) * np.repeat([1, 0.01], 4))
    run(net, ORDINARY[name](net), SMALL, bound=0.05)


def test_a_backbone_with_weak_channels_gives_out_its_feature_maps(run):
    net = image()
    stem = net.Relu(net.conv("x", [0.001, 0.02] + [1] * 30))
    run(net, [stem, net.Relu(net.Add(stem, net.conv(stem, [1] * 32, [1] * 32)))], SMALL)


def test_the_fallback_keeps_tiny_scores_that_the_model_leaves_in_floats(run):
    net = Net(noise(1, 16, 8, 8) - 7)
    run(net, net.Sigmoid(net.rounded("x", 0.1)), [*SMALL, "--fallback", "c"], table=False)


def test_channels_of_sorted_data_are_not_taken_for_parts(run):
    net = Net(np.linspace(-30, 30, 420).reshape(1, 10, 6, 7))
    run(net, net.Tanh("x"), SMALL)


MEANS, DEVIATIONS = np.array([52000, 41, 0.3, 1000]), np.array([15000, 12, 0.1, 0.5])


def columns(rows=64):
    net = Net(noise(rows, 4) * DEVIATIONS + MEANS)
    return net, net.Gemm(net.Div(net.Sub("x", MEANS), DEVIATIONS), noise(4, 8), np.zeros(8))


@pytest.mark.parametrize("options", [SMALL, FULL, [*SMALL, "--fallback", "c"]])
def test_columns_of_an_input_keep_their_own_units(run, options):
    run(*columns(), options)


def test_one_row_shows_no_spread_and_so_stays_in_floats(run):
    run(*columns(1), [*FULL, "--fallback", "c"])


def test_inspect_says_how_to_fill_and_read_a_scaled_port(dlac, run, tmp_path):
    net, y = columns()
    run(net, y, SMALL)
    options = [*SMALL, "--calibration", "table.json"]
    dlac("run", "model.onnx", *options, "--input", "x.npy", "--output-dir", "out", "--keep", "kept")
    assert "real = stored * scale + offset" in dlac("inspect", "kept/model.nvdla")
    port = json.loads(dlac("inspect", "kept/model.nvdla", "--json"))["tensors"][0]
    assert "scale" not in port
    stored = np.fromfile(tmp_path / "kept/input_0.bin", np.int8).reshape(64, 8)[:, :4].T.ravel()
    index = np.arange(stored.size) // port["scale_stride"] % len(port["scales"])
    real = stored * np.take(port["scales"], index) + np.take(port["offsets"], index)
    assert (np.abs(real.reshape(4, 64).T - net.input) < 0.02 * DEVIATIONS).all()


def test_the_simulator_gives_a_picture_the_units_of_a_scaled_port(dlac, run, tmp_path):
    pixels = np.random.default_rng(0).integers(200, 216, (1, 1, 8, 8), np.uint8)
    net = Net(pixels)
    run(net, net.Mul(net.Sub("x", 207.5), np.repeat([1.0, 100], 4)), SMALL, halves(3))
    dlac("compile", "model.onnx", *SMALL, "--calibration", "table.json", "-o", "net.nvdla")
    (tmp_path / "x.pgm").write_bytes(b"P5 8 8 255\n" + pixels.tobytes())
    dlac("--loadable", "net.nvdla", *SMALL, "--image", "x.pgm", "--rawdump", program="nvdla-sim")
    got = np.loadtxt(tmp_path / "output.dimg").reshape(pixels.shape)
    np.testing.assert_allclose(got / np.repeat([1, 100], 4), pixels - 207.5, atol=0.1)


DESTROYED = {
    "difference": (lambda n: n.Sub(n.Add(n.Mul("x", 100.0), n.conv("x", [1] * 16)), n.Mul("x", 100.0)), "too coarse"),
    "sine": (lambda n: n.Sin(n.conv("x", [30] * 8)), "too coarse"),
    "steep": (lambda n: n.Tanh(n.conv("x", [1e4] * 8)), "too coarse"),
    "logarithm": (lambda n: n.Log(n.Add(n.Pow(n.conv("x", [1] * 8), 2.0), 1e-9)), "too coarse"),
    "cubic": (lambda n: n.Resize(n.conv("x", [1] * 8), "", [1.0, 1.0, 2.0, 2.0], mode="cubic"), "after each tap"),
}


@pytest.mark.parametrize("name", DESTROYED)
def test_what_int8_would_destroy_runs_on_the_cpu(run, name):
    net, (build, refusal) = image(), DESTROYED[name]
    run(net, build(net), SMALL, refusal=refusal)


LEFT_IN_FLOATS = {
    "mean": lambda n, x: n.ReduceMean(x, axes=[2, 3]),
    "exponential": lambda n, x: n.Exp(n.Mul(x, 2.0)),
    "product": lambda n, x: n.Mul(x, n.Transpose(x, perm=[0, 1, 3, 2])),
    "softmax": lambda n, x: n.Softmax(n.Flatten(x)),
    "input skip": lambda n, x: n.rounded(n.Add(n.rounded(n.Relu(x), 0.02, -128), "x"), 0.06),
    "input rounded twice": lambda n, x: [n.Relu(x), n.Relu(n.rounded("x", 0.004))],
}


@pytest.mark.parametrize("options", [SMALL, FULL])
@pytest.mark.parametrize("name", LEFT_IN_FLOATS)
def test_what_a_quantised_model_leaves_in_floats_stays_there(run, name, options):
    net = image()
    y = LEFT_IN_FLOATS[name](net, net.rounded("x", 0.02))
    run(net, y, options, table=False, refusal="no range", bound=0.015)


@pytest.mark.parametrize("options", [SMALL, FULL])
@pytest.mark.parametrize("operator", ["Add", "Sub"])
def test_a_float_sum_at_an_output_keeps_its_digits(run, operator, options):
    net = image()
    other = net.rounded(net.Mul(net.rounded("x", 0.03), -1.1 if operator == "Add" else 1.1), 0.033)
    y = net.Abs(getattr(net, operator)(net.rounded("x", 0.03), other))
    run(net, y, options, table=False, refusal="no range", bound=0.015)


@pytest.mark.parametrize("options, bound", [(SMALL, 0.04), (FULL, 0.005), ([*SMALL, "--fallback", "c"], 0.005)])
def test_residual_sums_in_floats_need_no_table(run, options, bound):
    net = image()
    y = net.rounded("x", 0.03)
    weights = np.eye(16)[::-1, :, None, None]
    first = net.Add(y, net.rounded(net.Conv(y, weights), 0.03))
    run(net, net.Relu(first), options, table=False, bound=bound)


def test_a_float_mean_whose_error_the_next_rounding_hides(run):
    net = image()
    x = net.rounded("x", 0.03)
    run(net, net.rounded(net.Mul(x, net.Sigmoid(net.GlobalAveragePool(x))), 0.016), SMALL, table=False, bound=0.02)


@pytest.mark.parametrize("table", [False, True])
def test_a_softmax_of_many_classes(run, table):
    net = Net(2.1 * noise(1, 1000))
    y = net.Softmax("x") if table else net.rounded(net.Softmax(net.rounded("x", 0.06)), 1 / 256, -128)
    run(net, y, SMALL, table=table)


@pytest.mark.parametrize("options", [SMALL, FULL])
@pytest.mark.parametrize(
    "shape, axes, operator",
    [
        ((1, 12, 70, 90), [2, 3], "Mean"),
        ((1, 12, 3000), [2], "Mean"),
        ((12, 8, 9, 9), [1, 2, 3], "Mean"),
        ((1, 64, 9, 9), [2, 3], "Sum"),
    ],
)
def test_a_long_sum_is_rounded_once(run, options, shape, axes, operator):
    net = Net(noise(*shape))
    count = np.prod(np.take(shape, axes))
    x = net.rounded("x", 0.03, 11)
    y = net.ReduceMean(x, axes=axes) if operator == "Mean" else net.ReduceSum(x, axes)
    run(
        net,
        net.rounded(y, 0.03 * count ** (-0.5 if operator == "Mean" else 0.5), -5),
        options,
        table=False,
        bound=0.015,
    )


@pytest.mark.parametrize(
    "precision, value, fits",
    [("fp16", 6e4, True), ("fp16", 7e4, False), ("fp16", np.inf, False), ("fp16", np.nan, False)]
    + [
        ("int8", 4.5, True),
        ("int8", 50, False),
        ("int8", np.nan, False),
        ("model's", 1e9, True),
        ("model's", np.nan, False),
    ],
)
def test_generated_code_returns_an_error_for_an_input_that_does_not_fit(
    dlac, request, tmp_path, precision, value, fits
):
    net = image()
    y = (
        net.rounded(net.conv(net.rounded("x", 0.03), [1] * 8), 0.03)
        if precision == "model's"
        else net.conv("x", [0.1] * 8)
    )
    save_model(tmp_path / "model.onnx", net.nodes, {"x": net.input.shape}, {y: None})
    options = [] if precision == "fp16" else SMALL
    if precision == "int8":
        np.save(tmp_path / "x.npy", net.input)
        dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
        options = [*options, "--calibration", "table.json"]
    dlac("compile", "model.onnx", *options, "--fallback", "c", "--main", "-o", "out")
    subprocess.run(["make", "-s", "-f", "dlac.mk", "model_simulator", "CFLAGS=-O0"], cwd=tmp_path / "out", check=True)
    net.input.flat[5] = value
    net.input.tofile(tmp_path / "out/x.raw")
    simulator = request.config.getoption("programs").resolve() / "nvdla-sim"
    command = ["env", f"DLAC_SIMULATOR={simulator}", "./model_simulator", "model.weights", "x.raw"]
    result = subprocess.run(command, cwd=tmp_path / "out", capture_output=True, text=True)
    assert (result.returncode == 0) == fits, result.stderr
    assert ("element 5 of 'x'" in result.stderr) != fits
