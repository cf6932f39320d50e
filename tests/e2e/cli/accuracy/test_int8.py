import json
import shutil

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import DIGITS, read_tensor, save_model

MODEL = DIGITS / "model.onnx"
SEVEN = DIGITS / "test_data_set_0/input_0.pb"


@pytest.fixture
def table(dlac, tmp_path):
    dlac("calibrate", MODEL, "--data", DIGITS, "-o", "table.json")
    return tmp_path / "table.json"


def ranges(path):
    return json.loads(path.read_text())["ranges"]


@pytest.mark.parametrize("config", ["nv_full", "nv_large", "NV_SMALL"])
@pytest.mark.parametrize("fallback", ["none", "c"])
def test_a_calibrated_model_reads_the_seven(dlac, tmp_path, table, config, fallback):
    options = ["--config", config, "--precision", "int8", "--calibration", table, "--fallback", fallback]
    dlac("run", MODEL, *options, "--input", SEVEN, "--output-dir", "out")
    expected = read_tensor(SEVEN.with_name("output_0.pb"))
    np.testing.assert_allclose(read_tensor(tmp_path / "out/output_0.pb"), expected, atol=0.02)
    assert "The layers that cost the most accuracy" in dlac("verify", MODEL, *options)


def test_only_a_target_that_ignores_the_table_says_so(dlac, table):
    arguments = ["compile", MODEL, "--precision", "int8", "--calibration", table]
    assert "would ignore" in dlac(*arguments, "--target", "c", "-o", "c", status=2)
    assert "ignore" not in dlac(*arguments, "--fallback", "c", "-o", "mixed")


def test_inspect_shows_the_scales_and_the_simulator_the_configuration(dlac, tmp_path, table):
    dlac("compile", MODEL, "--config", "nv_small", "--calibration", table, "-o", "net.nvdla")
    image, scores = json.loads(dlac("inspect", "net.nvdla", "--json"))["tensors"]
    assert (image["scale"], image["zero_point"]) == (pytest.approx(1 / 255), -128)
    assert (scores["scale"], scores["zero_point"]) == (pytest.approx(1 / 255), -128)
    assert "zero point -128" in dlac("inspect", "net.nvdla")
    (tmp_path / "in.bin").write_bytes(bytes(image["size"]))
    arguments = ["net.nvdla", "--input", "in.bin", "--output-prefix", "out"]
    assert "--config nv_small" in dlac(*arguments, program="nvdla-sim", status=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_table_saved_on_windows_gives_the_same_loadable(dlac, tmp_path, table, encoding):
    saved = tmp_path / "mes données.JSON"
    saved.write_bytes(("\n" + table.read_text()).replace("\n", "\r\n").encode(encoding))
    for path in [table, saved]:
        dlac("compile", MODEL, "--precision", "INT8", "--calibration", path, "-o", f"{path.name}.nvdla")
    assert (tmp_path / f"{saved.name}.nvdla").read_bytes() == (tmp_path / "table.json.nvdla").read_bytes()


def test_nvidias_tables_load_and_a_missing_tensor_is_named(dlac, tmp_path, table):
    scales = {name: max(-entry["min"], entry["max"]) / 127 for name, entry in ranges(table).items()}
    lines = [f"{name}: {np.float32(scale).view(np.uint32):08x}" for name, scale in scales.items()]
    (tmp_path / "trt.cache").write_text("\n".join(["TRT-8601-EntropyCalibration2", *lines]))
    (tmp_path / "nvidia.json").write_text(json.dumps({name: {"scale": scale} for name, scale in scales.items()}))
    for name in ["trt.cache", "nvidia.json"]:
        dlac("test", DIGITS, "--config", "nv_small", "--calibration", name, "--tolerance", 0.03)
    (tmp_path / "trt.cache").write_text("\n".join(lines[1:]))
    message = dlac("compile", MODEL, "--config", "nv_small", "--calibration", "trt.cache", "-o", "net", status=2)
    assert "trt.cache" in message and "no range for tensor 'image'" in message
    assert not (tmp_path / "net").exists()


def test_samples_may_be_files_or_one_array(dlac, tmp_path):
    samples = np.random.default_rng(0).uniform(-1, 2, (5, 1, 8, 8))
    for folder in ["apart/a b", "together"]:
        (tmp_path / folder).mkdir(parents=True)
    for index, sample in enumerate(samples.astype(np.float32)):
        np.save(tmp_path / f"apart/a b/{index}.npy", sample)
    np.save(tmp_path / "together/all.npy", samples)
    for folder in ["apart", "together"]:
        assert "from 5 sample" in dlac(
            "calibrate", MODEL, "--data", folder, "--method", "Min-Max", "-o", f"{folder}.json"
        )
    assert ranges(tmp_path / "apart.json") == ranges(tmp_path / "together.json")
    assert ranges(tmp_path / "apart.json")["image"] == pytest.approx({"min": samples.min(), "max": samples.max()})


def test_images_are_normalised(dlac, tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(DIGITS / "seven.png", tmp_path / "photos/SEVEN.PNG")
    dlac("calibrate", MODEL, "--data", "photos", "--mean", 0.5, "--std", 0.25, "--method", "min-max", "-o", "t.json")
    assert ranges(tmp_path / "t.json")["image"] == {"min": -2, "max": 2}


@pytest.mark.parametrize(
    "sample, words",
    [(None, "holds no images"), (np.full((1, 1, 8, 8), np.nan), "x.npy: it holds nan"), (np.zeros((3, 3)), "x.npy")],
)
def test_bad_samples_are_named(dlac, tmp_path, sample, words):
    (tmp_path / "data").mkdir()
    if sample is not None:
        np.save(tmp_path / "data/x.npy", sample)
    assert words in dlac("calibrate", MODEL, "--data", "data", "-o", "table.json", status=2)
    assert not (tmp_path / "table.json").exists()


def constant(name, value, dtype=np.float32):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(value, dtype)))


def rounding(x, y, scale):
    parameters = [f"{y}_scale", f"{y}_zero"]
    return [
        constant(parameters[0], scale),
        constant(parameters[1], 100, np.uint8),
        helper.make_node("QuantizeLinear", [x, *parameters], [f"{y}_q"]),
        helper.make_node("DequantizeLinear", [f"{y}_q", *parameters], [y]),
    ]


def save_partly_quantised(folder, tail):
    """Returns the rounded result of a rounded input times quantised weights, which `tail` reads as 'z'."""
    rng = np.random.default_rng(0)
    x, weights = rng.normal(0, 1, (64, 200)).astype(np.float32), rng.integers(-127, 128, (200, 200)) / 1024
    product = [constant("w", weights), helper.make_node("MatMul", ["r", "w"], ["p"])]
    nodes = [*rounding("x", "r", 1 / 32), *product, *rounding("p", "z", 0.07), *tail]
    save_model(folder / "model.onnx", nodes, {"x": x.shape}, {"y": x.shape})
    np.save(folder / "x.npy", x)
    rounded = np.rint(x * 32).clip(-100, 155) / 32
    return np.rint(rounded @ weights / 0.07).clip(-100, 155) * 0.07, weights


def run_model(dlac, tmp_path, *options):
    dlac("run", "model.onnx", "--input", "x.npy", "--output-dir", "out", *options)
    return read_tensor(tmp_path / "out/output_0.pb")


def test_what_a_quantised_model_leaves_in_floats_needs_fp16_a_table_or_the_cpu(dlac, tmp_path):
    z, weights = save_partly_quantised(tmp_path, [helper.make_node("MatMul", ["z", "w"], ["y"])])
    message = dlac("compile", "model.onnx", "--config", "nv_small", "-o", "net", status=2)
    assert "'y' has no range" in message and "dlac calibrate" in message
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
    small = ["--config", "nv_small"]
    for options, bound in [
        ([], 3e-3),
        ([*small, "--fallback", "c"], 3e-3),
        ([*small, "--calibration", "table.json"], 0.02),
    ]:
        assert np.linalg.norm(run_model(dlac, tmp_path, *options) - z @ weights) < bound * np.linalg.norm(z @ weights)


def test_nodes_on_the_cpu_round_as_the_model_does(dlac, tmp_path):
    tail = [constant("axis", 1, np.int64), helper.make_node("CumSum", ["z", "axis"], ["s"]), *rounding("s", "y", 0.5)]
    save_partly_quantised(tmp_path, tail)
    got = run_model(dlac, tmp_path, "--config", "nv_small", "--fallback", "c")
    assert np.mean(got == run_model(dlac, tmp_path, "--target", "reference")) > 0.95


def test_a_part_never_starts_at_a_tensor_without_a_range(dlac, tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        *(constant(name, rng.uniform(0.5, 1, 16)) for name in ("gain", "bias")),
        constant("w", rng.integers(-127, 128, (16, 16, 9)) / 1024),
        *rounding("x", "r", 1 / 32),
        helper.make_node("InstanceNormalization", ["r", "gain", "bias"], ["n"]),
        *rounding("n", "z", 1 / 32),
        helper.make_node("Conv", ["z", "w"], ["c"], pads=[4, 4]),
        *rounding("c", "y", 1 / 32),
    ]
    save_model(tmp_path / "model.onnx", nodes, {"x": (1, 16, 500)}, {"y": (1, 16, 500)})
    np.save(tmp_path / "x.npy", rng.normal(0, 1, (1, 16, 500)).astype(np.float32))
    got = run_model(dlac, tmp_path, "--config", "nv_small", "--fallback", "c")
    assert np.mean(got == run_model(dlac, tmp_path, "--target", "reference")) > 0.95


def test_a_rounded_interpolation_is_close_or_refused(dlac, tmp_path):
    resize = helper.make_node("Resize", ["r", "", "scales"], ["big"], mode="linear")
    nodes = [constant("scales", [1, 1, 3, 3]), *rounding("x", "r", 1 / 32), resize, *rounding("big", "y", 1 / 32)]
    save_model(tmp_path / "model.onnx", nodes, {"x": (1, 4, 6, 6)}, {"y": (1, 4, 18, 18)})
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(0, 1, (1, 4, 6, 6)).astype(np.float32))
    expected = run_model(dlac, tmp_path, "--target", "reference")
    for options in [[], ["--config", "nv_small", "--fallback", "c"]]:
        assert np.mean(run_model(dlac, tmp_path, *options) == expected) > 0.97
    assert "after each tap" in dlac("compile", "model.onnx", "--config", "nv_small", "-o", "net", status=2)


def test_a_bias_that_one_stage_cannot_hold_is_refused(dlac, tmp_path):
    weights = np.array([[127, -50], [127e-9, 3e-9]]).reshape(2, 2, 1) / 128
    conv = [constant("w", weights), constant("b", [0, 1.5]), helper.make_node("Conv", ["r", "w", "b"], ["c"])]
    nodes = [*rounding("x", "r", 1 / 32), *conv, *rounding("c", "y", 1 / 32)]
    save_model(tmp_path / "model.onnx", nodes, {"x": (1, 2, 9)}, {"y": (1, 2, 9)})
    np.save(tmp_path / "x.npy", np.ones((1, 2, 9), np.float32))
    assert (run_model(dlac, tmp_path, "--config", "nv_small")[0, 1] == 1.5).all()
    (tmp_path / "one.json").write_text(json.dumps({"version": 1, "base": "nv_small", "sdp_x2": False}))
    assert "sdp_x2" in dlac("compile", "model.onnx", "--config", "one.json", "-o", "net", status=2)


def test_the_bus_limits_the_bandwidth_that_is_reported(dlac, table):
    assert " 8 GB/s" in dlac("bench", MODEL, "--config", "nv_small", "--calibration", table)


@pytest.mark.parametrize("options", [[], ["--config", "nv_small"], ["--config", "nv_large"]])
def test_the_quantised_cases_need_no_table(dlac, shared, options):
    dlac("test", *sorted(shared.glob("cases/qdq_*")), *options)


def focus(x, y):
    corners = [(0, 0), (1, 0), (0, 1), (1, 1)]
    nodes = [constant(name, [value] * 2, np.int64) for name, value in [("ends", 8), ("steps", 2)]]
    nodes.append(constant("axes", [2, 3], np.int64))
    for index, corner in enumerate(corners):
        nodes.append(constant(f"corner{index}", corner, np.int64))
        nodes.append(helper.make_node("Slice", [x, f"corner{index}", "ends", "axes", "steps"], [f"part{index}"]))
    return [*nodes, helper.make_node("Concat", [f"part{index}" for index in range(4)], [y], axis=1)]


def normalisation(x, y):
    return [
        constant("mean", np.reshape([0.4, -0.2, 3], (3, 1, 1))),
        constant("deviation", np.reshape([0.5, 1, 2], (3, 1, 1))),
        helper.make_node("Sub", [x, "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "deviation"], [y]),
    ]


@pytest.mark.parametrize(
    "head, shape",
    [
        (focus("x", "h"), (1, 12, 4, 4)),
        (normalisation("x", "h"), (1, 3, 8, 8)),
        ([*normalisation("x", "n"), *focus("n", "h")], (1, 12, 4, 4)),
        ([helper.make_node("MaxPool", ["x"], ["h"], kernel_shape=[2, 2], strides=[2, 2])], (1, 3, 4, 4)),
        ([helper.make_node("Relu", ["x"], ["h"])], (1, 3, 8, 8)),
    ],
)
def test_an_input_takes_its_range_from_the_first_rounding(dlac, tmp_path, head, shape):
    save_model(tmp_path / "model.onnx", [*head, *rounding("h", "y", 1 / 32)], {"x": (1, 3, 8, 8)}, {"y": shape})
    # Much of it lies past the range.
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(0, 4, (1, 3, 8, 8)).astype(np.float32))
    got, expected = (run_model(dlac, tmp_path, *how) for how in [("--config", "nv_small"), ("--target", "reference")])
    assert np.abs(got - expected).max() < 1.01 / 32
    assert np.mean(np.abs(got - expected) < 1e-6) > (0.2 if head[0].op_type == "Relu" else 0.99)


@pytest.mark.parametrize("function, is_taken", [("Tanh", True), ("Sin", False)])
def test_a_float_layer_needs_no_range_if_the_function_behind_it_levels_off(dlac, tmp_path, function, is_taken):
    tail = [helper.make_node("MatMul", ["z", "w"], ["q"]), helper.make_node(function, ["q"], ["f"])]
    save_partly_quantised(tmp_path, [*tail, *rounding("f", "y", 0.01)])
    if is_taken:
        got = run_model(dlac, tmp_path, "--config", "nv_small")
        assert np.abs(got - run_model(dlac, tmp_path, "--target", "reference")).mean() < 0.01
    else:
        assert "'q' has no range" in dlac("compile", "model.onnx", "--config", "nv_small", "-o", "net", status=2)
