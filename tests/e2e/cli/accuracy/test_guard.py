"""Each test plants data or a table that spoils a result, and sees `run`, `verify` or `test` catch it."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import contents, read_tensor, save_data_set

RUN = ("run", "model.onnx", "--input", "x.npy", "--output-dir", "out")
INT8 = ("--config", "nv_small", "--calibration", "table.json")
SHAPE = [1, 16, 12, 12]
IDENTITY = np.eye(16)


def noise(seed=0, shape=SHAPE):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def save_nodes(folder, nodes, constants, x):
    port = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(
        nodes, "test", [port], [helper.make_empty_tensor_value_info(nodes[-1].output[0])], weights
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(folder / "model.onnx"))
    np.save(folder / "x.npy", np.float32(x))


def save_convolutions(folder, matrices, x, ending=None):
    """1x1 layers named conv0, conv1 and so on, with ReLUs between them, and then perhaps an ArgMax."""
    nodes, weights, last = [], {}, "x"
    for index, matrix in enumerate(matrices):
        if index:
            nodes.append(helper.make_node("Relu", [last], [last := f"r{index}"]))
        weights[f"w{index}"] = np.float32(matrix)[:, :, None, None]
        nodes.append(helper.make_node("Conv", [last, f"w{index}"], [last := f"c{index}"], f"conv{index}"))
    if ending:
        nodes.append(helper.make_node(ending, [last], [last := "y"], ending, axis=1))
    save_nodes(folder, nodes, weights, x)


def random_layers(count):
    return [noise(100 + index, [16, 16]) / np.sqrt(8) for index in range(count)]


def calibrate(dlac, folder, draw=noise):
    (folder / "samples").mkdir()
    for seed in range(4):
        np.save(folder / f"samples/{seed}.npy", draw(seed))
    dlac("calibrate", "model.onnx", "--data", "samples", "-o", "table.json")


def halve_ranges(path):
    table = json.loads(path.read_text())
    for entry in table["ranges"].values():
        entry["min"], entry["max"] = entry["min"] / 2, entry["max"] / 2
    path.write_text(json.dumps(table))


def with_hole(x):
    x[0, 0, 0, 0] = np.nan
    return x


@pytest.mark.parametrize(
    ("matrices", "x", "layer", "cause"),
    [
        ([IDENTITY / 100], noise() * 1e6, "conv0", "does not fit"),
        ([IDENTITY, IDENTITY * 100, IDENTITY / 100], noise() * 5e3, "conv1", "overflows fp16"),
        ([IDENTITY / 1e4, IDENTITY * 1e4], noise() * 1e-3, "conv0", "vanish in fp16"),
        ([IDENTITY - np.roll(IDENTITY, 1, 0)], noise() + 1000, "conv0", "cancel"),
    ],
)
def test_run_and_verify_name_the_layer_and_the_cause_in_fp16(dlac, tmp_path, matrices, x, layer, cause):
    save_convolutions(tmp_path, matrices, x)
    message = dlac(*RUN, status=1)
    assert "--calibration" in message and "--fallback c" in message
    assert not (tmp_path / "out").exists()
    for printed in (message, dlac("verify", "model.onnx", "--input", "x.npy", status=1)):
        assert f"lost most is Conv '{layer}'" in printed and cause in printed


@pytest.mark.parametrize(("x", "cause"), [(noise() * 10, "does not fit its port"), (with_hole(noise()), "NaN")])
@pytest.mark.parametrize("fallback", ["none", "c"])
def test_int8_fails_on_data_unlike_the_calibration(dlac, tmp_path, x, cause, fallback):
    # Large enough to be worth a trip to the device.
    def tiled(array):
        return np.tile(array, [1, 1, 8, 8])

    save_convolutions(tmp_path, random_layers(3), tiled(noise()))
    calibrate(dlac, tmp_path, lambda seed: tiled(noise(seed)))
    dlac(*RUN, *INT8, "--fallback", fallback)
    before = contents(tmp_path / "out")
    np.save(tmp_path / "x.npy", tiled(x))
    message = dlac(*RUN, *INT8, "--fallback", fallback, status=1)
    assert "'x'" in message and "--calibration" in message and cause in message
    assert contents(tmp_path / "out") == before


def test_an_input_that_pixels_cannot_hold_fails(dlac, tmp_path):
    pixels = ["--input-format", "rgba8", "--pixel-scale", "0.0625"]
    save_convolutions(tmp_path, [np.ones([4, 3])], noise(shape=[1, 3, 8, 8]))
    assert "--pixel-mean" in dlac(*RUN, *pixels, status=1)
    dlac(*RUN, *pixels, "--pixel-mean", "128")
    assert "random numbers" in dlac("verify", "model.onnx", *pixels)


def test_a_tolerance_accepts_more_or_less(dlac, tmp_path):
    save_convolutions(tmp_path, [IDENTITY - np.roll(IDENTITY, 1, 0)], noise() + 1000)
    dlac(*RUN, "--tolerance", "0.05", status=1)
    for tolerance in ("0.3", "inf"):
        dlac(*RUN, "--tolerance", tolerance)
    np.save(tmp_path / "x.npy", noise())
    dlac(*RUN)
    for command in (RUN, ("verify", "model.onnx", "--input", "x.npy")):
        dlac(*command, "--tolerance", "1e-6", status=1)
        for tolerance in ("-1", "nan", "much"):
            assert "--tolerance" in dlac(*command, f"--tolerance={tolerance}", status=2)


def test_a_value_that_does_no_harm_is_no_fault(dlac, tmp_path):
    x = noise()
    x[0, 0, 0, 0] = -1e6
    save_convolutions(tmp_path, [IDENTITY, IDENTITY], x)
    dlac(*RUN)
    np.testing.assert_allclose(read_tensor(tmp_path / "out/output_0.pb"), np.maximum(x, 0), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("depth", [2, 10])
def test_a_table_with_halved_ranges_fails(dlac, tmp_path, depth):
    save_convolutions(tmp_path, random_layers(depth), noise())
    calibrate(dlac, tmp_path)
    verify = ["verify", "model.onnx", *INT8]
    dlac(*verify, "--input", "x.npy")
    dlac(*RUN, *INT8)
    halve_ranges(tmp_path / "table.json")
    assert "the first wrong layer is" in dlac(*verify, "--input", "x.npy", status=1)
    assert "is cut to" in dlac(*RUN, *INT8, status=1)


def test_no_layer_bound_excuses_the_loss_of_a_whole_tensor(dlac, tmp_path):
    save_convolutions(tmp_path, random_layers(2), noise() / 1000)
    calibrate(dlac, tmp_path)
    printed = dlac("verify", "model.onnx", *INT8, "--input", "x.npy", "--tolerance", "inf", status=1)
    assert max(float(line[12:21]) for line in printed.splitlines() if " -> " in line) <= 0.25


def test_random_inputs_lie_in_the_range_of_the_table(dlac, tmp_path):
    save_convolutions(tmp_path, random_layers(2), noise())
    calibrate(dlac, tmp_path, lambda seed: noise(seed) / 1000)
    assert "random numbers" in dlac("verify", "model.onnx", *INT8)


def test_a_failed_test_names_the_layer_or_the_stored_output(dlac, tmp_path):
    x = np.abs(noise()) * 5e3
    save_convolutions(tmp_path, [IDENTITY, IDENTITY * 100, IDENTITY / 100], x)
    save_data_set(tmp_path, [x], [x])
    assert "lost most is Conv 'conv1'" in dlac("test", ".", status=1)
    save_data_set(tmp_path, [x / 5e3], [x])
    assert "check the stored output" in dlac("test", ".", status=1)


def test_a_lost_part_of_a_test_is_not_blamed_on_the_stored_output(dlac, tmp_path):
    x = noise()
    x[0, :, 0] /= 1000
    save_convolutions(tmp_path, [IDENTITY], x)
    calibrate(dlac, tmp_path)
    (tmp_path / "case.json").write_text('{"parts": [2, [1]]}')
    save_data_set(tmp_path, [x], [x])
    printed = dlac("test", ".", *INT8, status=1)
    assert "part 0..0" in printed and "float model gives the stored output" in printed and "check the" not in printed


def test_the_operands_of_a_sum_of_pads_are_judged_alone(dlac, tmp_path):
    nodes = [
        helper.make_node("Split", ["x"], ["boxes", "z"], axis=1),
        helper.make_node("Mul", ["z", "small"], ["scores"]),
        helper.make_node("Pad", ["boxes", "after"], ["a"]),
        helper.make_node("Pad", ["scores", "before"], ["b"]),
        helper.make_node("Add", ["a", "b"], ["y"]),
    ]
    pads = 8 * np.eye(8, dtype=np.int64)
    save_nodes(tmp_path, nodes, {"small": np.float32(1e-3), "before": pads[1], "after": pads[5]}, noise())
    calibrate(dlac, tmp_path)
    dlac(*RUN)
    dlac(*RUN, *INT8)
    # Only the scores' half of the input shrinks.
    np.save(tmp_path / "x.npy", noise() * np.float32([1, 1e-3]).repeat(8)[:, None, None])
    assert "part 'scores' of output 'y'" in dlac(*RUN, *INT8, status=1)


def nearly_cancelling(row):
    """An ordinary input of which this row of weights makes 1e-5."""
    x = noise(7, [16])
    return (x + row * (1e-5 - row @ x) / (row @ row)).reshape(1, 16, 1, 1)


@pytest.mark.parametrize("options", [[], ["--calibration", "table.json"], INT8])
@pytest.mark.parametrize("count", [1, 7, 8])
def test_only_an_output_of_few_elements_may_be_near_zero_by_chance(dlac, tmp_path, options, count):
    row = noise(100, [16]) / 4
    x = nearly_cancelling(row)
    save_convolutions(tmp_path, [np.tile(row, [count, 1])], x)
    calibrate(dlac, tmp_path, lambda seed: noise(seed + 4, x.shape))
    for command in (RUN, ("verify", "model.onnx", "--input", "x.npy")):
        dlac(*command, *options, status=int(count == 8))
    if count < 8:
        assert np.abs(read_tensor(tmp_path / "out/output_0.pb")).max() < (0.03 if options == INT8 else 2e-3)


@pytest.mark.parametrize("options", [[], ["--calibration", "table.json"], INT8])
def test_a_tiny_output_of_one_element_that_vanishes_fails(dlac, tmp_path, options):
    x = noise(shape=[1, 16, 1, 1])
    save_convolutions(tmp_path, [noise(100, [1, 16])], x * 1e-9)
    calibrate(dlac, tmp_path, lambda seed: noise(seed, x.shape))
    assert "is off by" in dlac(*RUN, *options, status=1)


@pytest.mark.parametrize("fallback", ["none", "c"])
@pytest.mark.parametrize(("options", "precision"), [(["--calibration", "table.json"], "fp16"), (INT8, "int8")])
def test_rounding_within_the_table_is_not_blamed_on_the_table(dlac, tmp_path, options, precision, fallback):
    shape = [1, 16, 96, 96]
    save_convolutions(tmp_path, random_layers(3), noise(0, shape))
    calibrate(dlac, tmp_path, lambda seed: noise(seed, shape))
    strict = [*RUN, *options, "--fallback", fallback, "--tolerance", "1e-5"]
    message = dlac(*strict, status=1)
    assert f"{precision}'s own rounding" in message and "--target c" in message and "--tolerance" in message
    assert "--calibration" not in message and "--fallback" not in message
    assert ("--fp16-layers" in message) == (precision == "int8")
    np.save(tmp_path / "x.npy", 10 * noise(0, shape))
    message = dlac(*strict, status=1)
    assert (
        "--calibration" in message
        and "rounding. Use" not in message
        and ("--fallback c" in message) == (fallback == "none")
    )


def test_a_near_tie_may_go_either_way_but_lost_scores_may_not(dlac, tmp_path):
    x = noise(shape=[1, 16, 96, 96])
    layers = [np.tile(IDENTITY, [8, 1]), np.tile(IDENTITY, [8, 8]) / 8, np.tile(IDENTITY, [1, 8]) / 8]
    x[0, :2, 0, 0] = [9, 9.001]
    save_convolutions(tmp_path, layers, x, "ArgMax")
    dlac(*RUN, "--fallback", "c")
    # fp16 sees a tie, and takes the first.
    assert read_tensor(tmp_path / "out/output_0.pb")[0, 0, 0, 0] == 0
    np.save(tmp_path / "x.npy", x + 1000)
    assert "elements differ" in dlac(*RUN, "--fallback", "c", status=1)


@pytest.mark.parametrize("options", [[], INT8, ["--target", "c"], ["--fallback", "c"]])
def test_run_uses_the_program_that_compile_writes(dlac, tmp_path, options):
    save_convolutions(tmp_path, random_layers(3), noise(shape=[1, 16, 96, 96]))
    calibrate(dlac, tmp_path, lambda seed: noise(seed, [1, 16, 96, 96]))
    dlac("compile", "model.onnx", *options, "-o", "compiled" if "c" in options else "compiled/model.nvdla")
    dlac(*RUN, *options, "--keep", "kept")
    compiled = contents(tmp_path / "compiled")
    assert compiled and compiled.items() <= contents(tmp_path / "kept").items()
