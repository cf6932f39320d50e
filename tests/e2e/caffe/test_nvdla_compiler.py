"""NVIDIA's command line, and the calibration tables of NVIDIA's tools."""

import json
import struct

import numpy as np
import onnx
import pytest
from caffe_files import CLASSIFIER, CLASSIFIER_WEIGHTS, assert_close, in_opencv, input_layer, layer, write
from onnx import helper

PIXELS = np.random.default_rng(1).integers(0, 256, (3, 3, 8, 8))
# What nvdla_runtime stores of them.
STORED = np.floor(PIXELS * 127 / 255 + 0.5)
# The first layer has the name of the tensor that 'leaky' writes last, and a far smaller range.
SCALES = {"x": 0.125, "conv": 0.001, "norm": 0.2, "scale": 0.2, "leaky": 0.17, "pool": 0.17, "scores": 0.05}
TENSOR_RT = {
    "x": SCALES["x"],
    **{
        f"(Unnamed Layer* {index}) [Scale]_output": SCALES[name] for index, name in enumerate(["conv", "norm", "scale"])
    },
    "conv": SCALES["leaky"],
    "pool": SCALES["pool"],
    "scores": SCALES["scores"],
}
FILES = ["--prototxt", "net.prototxt", "--caffemodel", "net.caffemodel"]


def nvidia_json(scales):
    return json.dumps(
        {name: {"scale": float(np.float32(scale)), "min": 0, "max": 0, "offset": 0} for name, scale in scales.items()}
    )


def cache(scales):
    return "TRT-7202-EntropyCalibration2\n" + "".join(
        f"{name}: {struct.pack('>f', scale).hex()}\n" for name, scale in scales.items()
    )


@pytest.fixture
def model(tmp_path):
    (tmp_path / "Table.json").write_text(nvidia_json(SCALES))
    # Deploy files often have a batch of 10.
    return write(tmp_path, input_layer("x", [10, 3, 8, 8]) + CLASSIFIER, CLASSIFIER_WEIGHTS)


def scores_of(model, pictures):
    return in_opencv(model, {"x": pictures.astype(np.float32)})[0]


def ports_of(dlac, loadable="fast-math.nvdla"):
    return json.loads(dlac("inspect", loadable, "--json"))["tensors"]


@pytest.mark.parametrize(
    "config, layout, lanes, batch",
    [("nv_small", "nhwc", 4, 1), ("nv_small", "ncxhwx", 8, 3), ("nv_large", "NCHW", 32, 1), ("nv_full", "nhwc", 4, 3)],
)
def test_int8_buffers_hold_the_tables_steps_where_nvidia_puts_them(dlac, tmp_path, model, config, layout, lanes, batch):
    flags = ["--configtarget", config, "--informat", layout, "--batch", batch, "--quantizationMode", "per-filter"]
    dlac(*FILES, "--calibtable", "Table.json", *flags, program="nvdla_compiler")
    for port, name in zip(ports_of(dlac), ["x", "scores"], strict=True):
        assert (port["scale"], port["zero_point"]) == (pytest.approx(SCALES[name]), 0)
    buffer = np.zeros((batch, 8, 8, lanes), np.int8)
    buffer[..., :3] = STORED[:batch].transpose(0, 2, 3, 1)
    buffer.tofile(tmp_path / "in")
    dlac(
        "fast-math.nvdla",
        "--config",
        config,
        "--strict",
        "--input",
        "in",
        "--output-prefix",
        "out",
        program="nvdla-sim",
    )
    got = np.fromfile(tmp_path / "out0.bin", np.int8).reshape(batch, -1)[:, :10] * SCALES["scores"]
    assert_close(got, scores_of(model, STORED[:batch] * SCALES["x"]), 0.03)


@pytest.mark.parametrize("profile", ["basic", "performance"])
def test_a_profile_names_the_loadable(dlac, tmp_path, model, profile):
    printed = dlac(*FILES, "--profile", profile, "-o", "work/", "-P", "project", "-i", ".", program="nvdla_compiler")
    assert "the loadable is in fp16" in printed and (tmp_path / "work/wisdom.dir").is_dir()
    np.pad(PIXELS[0].transpose(1, 2, 0), [(0, 0), (0, 0), (0, 1)]).astype(np.float16).tofile(tmp_path / "in")
    dlac(f"{profile}.nvdla", "--strict", "--input", "in", "--output-prefix", "out", program="nvdla-sim")
    assert_close(np.fromfile(tmp_path / "out0.bin", np.float16)[:10], scores_of(model, PIXELS[:1]), 5e-3)


def test_the_runtimes_dump_has_probabilities_in_the_tables_steps(dlac, tmp_path):
    weights = {"scores": [np.float32([[1] * 4, [-1] * 4, [0.9] * 4]), [0, 0, 0]]}
    text = input_layer("x", [1, 1, 2, 2]) + layer(
        "InnerProduct", "inner_product_param { num_output: 3 }", "x", "scores"
    )
    model = write(tmp_path, text + layer("Softmax", "", "scores", "prob"), weights)
    # Logits of such a scale are usual in NVIDIA's tables.
    (tmp_path / "table").write_text(nvidia_json({"x": 0.1, "scores": 0.3, "prob": 0.01}))
    (tmp_path / "grey.pgm").write_bytes(b"P5\n2 2\n255\n" + bytes([151] * 4))
    dlac(*FILES, "--calibtable", "table", "--configtarget", "opendla-small", program="nvdla_compiler")
    dlac(
        "--loadable", "fast-math.nvdla", "--image", "grey.pgm", "--rawdump", "--config", "nv_small", program="nvdla-sim"
    )
    got = list(map(int, (tmp_path / "output.dimg").read_text().split()))
    assert got == pytest.approx(scores_of(model, np.full((1, 1, 2, 2), 7.5))[0] / 0.01, abs=1.5)


@pytest.mark.parametrize(
    "flags, bound",
    [("--config nv_small", 0.45 / 4), ("--config nv_full", 0.01), ("--config nv_small --fallback c", 0.01)],
)
def test_coarse_logits_are_borne_only_where_no_floats_are(dlac, run, tmp_path, flags, bound):
    text = input_layer("x", [1, 1, 1, 1]) + layer(
        "InnerProduct", "inner_product_param { num_output: 2 }", "x", "scores"
    )
    model = write(tmp_path, text + layer("Softmax", "", "scores", "prob"), {"scores": [[[0.2], [-0.2]], [0, 0]]})
    scales = {"x": 1 / 127, "scores": 0.45, "prob": 1 / 127}
    (tmp_path / "table").write_text(nvidia_json(scales))
    flags = [*flags.split(), "--precision", "int8", "--calibration", "table"]
    # The worst case: both logits round to 0.
    x = np.ones((1, 1, 1, 1), np.float32)
    got = run(model, {"x": x}, *flags, "--tolerance", "inf", target="nvdla")["prob"]
    assert got == pytest.approx(scores_of(model, x), abs=bound)
    own = {"format": "dlac calibration", "version": 1, "samples": 8, "ranges": json.loads(nvidia_json(scales))}
    for table in [nvidia_json({**scales, "scores": 0.5}), json.dumps(own)]:
        assert "'scores'" in loadable(dlac, tmp_path, model, table, status=2)


def test_only_pictures_get_a_batch(dlac, tmp_path):
    write(tmp_path, input_layer("x", [5, 2, 3]) + layer("ReLU"), {})
    dlac(*FILES, program="nvdla_compiler")
    assert "fp16 1x2x5x3" in dlac("inspect", "fast-math.nvdla")
    assert "four axes" in dlac(*FILES, "--batch", 2, program="nvdla_compiler", status=2)


@pytest.mark.parametrize(
    "flags, cause",
    [
        (FILES[:2], "--caffemodel is required"),
        ([*FILES, "--cprecision", "int8"], "give --calibtable"),
        ([*FILES, "--cprecision", "fp16", "--configtarget", "nv_small"], "has no fp16"),
        ([*FILES, "--profile", "fastest"], "fast-math"),
        ([*FILES, "--calibtable", "absent.json"], "absent.json"),
    ],
)
def test_a_wrong_call_writes_nothing(dlac, tmp_path, model, flags, cause):
    assert cause in dlac(*flags, program="nvdla_compiler", status=2)
    assert not list(tmp_path.glob("*.nvdla"))


def loadable(dlac, tmp_path, model, table, status=0):
    (tmp_path / "table").write_text(table)
    printed = dlac("compile", model, "--config", "nv_small", "--calibration", "table", "-o", "net.nvdla", status=status)
    return printed if status else (tmp_path / "net.nvdla").read_bytes()


def test_layers_and_tensors_key_the_same_ranges(dlac, tmp_path, model):
    own = {"x": 0.125, "conv@scale": 0.2, "conv": 0.17, "pool": 0.17, "scores": 0.05}
    expected = loadable(dlac, tmp_path, model, cache(own))
    for table in [nvidia_json(SCALES), cache(TENSOR_RT), nvidia_json(TENSOR_RT), nvidia_json(own)]:
        assert loadable(dlac, tmp_path, model, table) == expected
    assert loadable(dlac, tmp_path, model, nvidia_json({**SCALES, "leaky": 0.3})) != expected
    np.save(tmp_path / "x.npy", (STORED[:1] * SCALES["x"]).astype(np.float32))
    flags = ["--config", "nv_small", "--calibration", "Table.json", "--input-shape", "x=1x3x8x8", "--input", "x.npy"]
    dlac("verify", model, *flags)
    dlac("verify", model, *flags, "--int8-ports", "symmetric", "--input-format", "rgba8s")


def test_an_onnx_models_table_may_be_keyed_by_its_nodes(dlac, tmp_path):
    nodes = [helper.make_node("Mul", ["x", "x"], ["t"], "square"), helper.make_node("Add", ["t", "x"], ["y"], "sum")]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8, 4, 4]) for name in "xy")
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "net", [x], [y]), opset_imports=[helper.make_opsetid("", 17)]),
        tmp_path / "net.onnx",
    )
    by_nodes = loadable(dlac, tmp_path, "net.onnx", nvidia_json({"x": 0.01, "square": 0.02, "sum": 0.03}))
    assert by_nodes == loadable(dlac, tmp_path, "net.onnx", cache({"x": 0.01, "t": 0.02, "y": 0.03}))


@pytest.mark.parametrize(
    "table, cause",
    [
        (nvidia_json(SCALES)[:-30], "line 1"),
        (cache(TENSOR_RT)[:-3], "EIGHT HEX DIGITS"),
        (cache(TENSOR_RT).rsplit("scores", 1)[0], "'scores'"),
        (cache({name.replace("2)", "5)"): scale for name, scale in TENSOR_RT.items()}), "'conv@scale'"),
        (nvidia_json({name: scale for name, scale in SCALES.items() if name != "leaky"}), "tensor 'conv'"),
    ],
    ids=["cut JSON", "cut line", "cut at a line", "other count of layers", "no last layer"],
)
def test_a_cut_or_foreign_table_is_refused(dlac, tmp_path, model, table, cause):
    assert cause in loadable(dlac, tmp_path, model, table, status=2)
