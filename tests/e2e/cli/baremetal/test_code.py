"""The C of --runtime baremetal, on the simulator."""

import re

import numpy as np
import onnx
import pytest
from boards import build, run
from mixed_models import X, error_of, save_with_softmax, softmax
from onnx import TensorProto, helper, numpy_helper
from small_models import DIGITS, read_tensor, save_model

BARE_METAL = ("--runtime", "baremetal")
MODEL = DIGITS / "model.onnx"
IMAGE = DIGITS / "test_data_set_0/input_0.pb"
TENSORS = ("--tensors", "--input", "x.bin", "--output-prefix", "y")


def save_conv(folder, x, before=(), after=(), result=TensorProto.FLOAT, name="conv"):
    """`before` leads from x to a, and `after` from b to y. It writes model.onnx, x.npy and x.bin."""
    weights = np.random.default_rng(1).standard_normal((5, 3, 3, 3), np.float32) / 4
    conv = helper.make_node("Conv", ["a" if before else "x", "w"], ["b" if after else "y"], name)
    source = helper.make_tensor_value_info("x", onnx.mapping.NP_TYPE_TO_TENSOR_TYPE[x.dtype], x.shape)
    constants = {"w": weights, "step": np.float32(0.05), "zero": np.uint8(120)}
    graph = helper.make_graph(
        [*before, conv, *after],
        "test",
        [source],
        [helper.make_tensor_value_info("y", result, None)],
        [numpy_helper.from_array(np.asarray(array), key) for key, array in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(folder / "model.onnx"))
    np.save(folder / "x.npy", x)
    x.tofile(folder / "x.bin")


def noise(*shape):
    return np.random.default_rng(2).standard_normal(shape, np.float32)


def expect_what_run_gives(dlac, tmp_path, *options):
    dlac("run", "model.onnx", *options, "--input", "x.npy", "--output-dir", "linux")
    expected = read_tensor(tmp_path / "linux/output_0.pb")
    assert "warning" not in dlac("compile", "model.onnx", *options, *BARE_METAL, "--main", "-o", "out")
    dlac("compile", "model.onnx", *options, "-o", "model.nvdla")
    dlac("export", "model.nvdla", "--format", "baremetal", "--main", "--name", "net", "-o", "exported")
    for program in build(tmp_path / "out"), build(tmp_path / "exported", program="net_simulator"):
        run(program, *TENSORS)
        got = np.fromfile(tmp_path / "y0.bin", expected.dtype)
        np.testing.assert_allclose(got, expected.ravel(), rtol=1e-6, atol=1e-6)
        (tmp_path / "y0.bin").unlink()


def test_a_port_may_have_more_rows_than_16_bits_count(dlac, tmp_path):
    save_conv(tmp_path, noise(1, 3, 66000, 3))
    expect_what_run_gives(dlac, tmp_path)


@pytest.mark.parametrize("config", ["nv_full", "nv_small", "nv_large"])
def test_a_batch_is_packed_and_unpacked(dlac, tmp_path, config):
    save_conv(tmp_path, noise(2, 3, 9, 11))
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
    expect_what_run_gives(dlac, tmp_path, "--config", config, "--calibration", "table.json")


def test_ports_keep_the_models_layout(dlac, tmp_path):
    to_nchw = helper.make_node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2])
    to_nhwc = helper.make_node("Transpose", ["b"], ["y"], perm=[0, 2, 3, 1])
    save_conv(tmp_path, noise(1, 9, 11, 3), [to_nchw], [to_nhwc])
    expect_what_run_gives(dlac, tmp_path)


def test_ports_keep_a_scale_for_each_column(dlac, tmp_path):
    x = noise(16, 4) * np.float32([1, 1e3, 1e6, 10])
    weights = numpy_helper.from_array(noise(4, 3) / np.float32([[1], [1e3], [1e6], [10]]))
    nodes = [helper.make_node("Constant", [], ["w"], value=weights), helper.make_node("MatMul", ["x", "w"], ["y"])]
    save_model(tmp_path / "model.onnx", nodes, {"x": x.shape}, {"y": (16, 3)})
    np.save(tmp_path / "x.npy", x)
    x.tofile(tmp_path / "x.bin")
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
    expect_what_run_gives(dlac, tmp_path, "--config", "nv_small", "--calibration", "table.json")
    assert ".scale_count = 4" in (tmp_path / "exported/net.c").read_text()


def test_ports_keep_the_models_types(dlac, tmp_path):
    dequantize = helper.make_node("DequantizeLinear", ["x", "step", "zero"], ["a"])
    quantize = helper.make_node("QuantizeLinear", ["b", "step", "zero"], ["y"])
    pixels = np.random.default_rng(3).integers(90, 150, (1, 3, 9, 11), np.uint8)
    save_conv(tmp_path, pixels, [dequantize], [quantize], TensorProto.UINT8)
    expect_what_run_gives(dlac, tmp_path, "--config", "nv_small")
    assert "'x': u8[1,3,9,11]" in (tmp_path / "out/model.h").read_text()


@pytest.mark.parametrize("fallback", ["none", "c"])
def test_it_takes_pixels(dlac, tmp_path, fallback):
    pixels = np.random.default_rng(3).integers(0, 256, (1, 9, 11, 4), np.uint8)
    save_conv(tmp_path, ((pixels[..., :3] - 120.0) / 64).astype(np.float32).transpose(0, 3, 1, 2).copy())
    options = ["model.onnx", "--input-format", "rgba8", "--pixel-mean", "120", "--pixel-scale", "0.015625"]
    dlac("run", *options, "--input", "x.npy", "--output-dir", ".")
    dlac("compile", *options, *BARE_METAL, "--fallback", fallback, "--main", "-o", "out")
    pixels.tofile(tmp_path / "x.bin")
    run(build(tmp_path / "out"), *(TENSORS if fallback == "none" else ("out/model.weights", "x.bin")))
    got = np.fromfile(tmp_path / ("y0.bin" if fallback == "none" else "output_0.bin"), np.float32)
    np.testing.assert_array_equal(got, read_tensor(tmp_path / "output_0.pb").ravel())


def test_an_exported_loadable_converts_with_its_recorded_scales(dlac, tmp_path):
    read_tensor(IMAGE).tofile(tmp_path / "x.bin")
    dlac("calibrate", MODEL, "--data", DIGITS, "-o", "table.json")
    small = ("--config", "nv_small", "--calibration", "table.json", "--input-format", "feature")
    dlac("run", MODEL, *small, "--input", IMAGE, "--output-dir", ".", "--keep", ".")
    dlac("export", "model.nvdla", "--format", "baremetal", "--main", "-o", "out")
    run(build(tmp_path / "out"), *TENSORS, DLAC_POLLS="100")
    expected = read_tensor(tmp_path / "output_0.pb").ravel()
    np.testing.assert_allclose(np.fromfile(tmp_path / "y0.bin", np.float32), expected, rtol=1e-6)


def test_the_fallback_runs_its_parts_without_loadables(dlac, tmp_path):
    save_with_softmax(tmp_path)
    dlac("compile", "model.onnx", "--fallback", "c", "--main", "-o", "out")
    dlac("compile", "model.onnx", "--fallback", "c", *BARE_METAL, "--main", "-o", "out")
    assert not list((tmp_path / "out").glob("*.nvdla"))
    assert "Only one call may run at a time" in (tmp_path / "out/model.h").read_text()
    run(build(tmp_path / "out"), "out/model.weights", "x.bin")
    assert error_of(np.fromfile(tmp_path / "output_0.bin", np.float32), softmax) < 5e-3
    assert "PASS" in dlac("verify", "model.onnx", "--fallback", "c", *BARE_METAL, "--input", "x.npy")

    np.full_like(X, np.nan).tofile(tmp_path / "x.bin")
    assert "holds NaN" in run(tmp_path / "out/model_simulator", "out/model.weights", "x.bin", status=2)


@pytest.mark.parametrize("command", ["run", "verify", "test"])
def test_the_commands_go_through_the_registers(dlac, monkeypatch, command):
    arguments = {"run": [MODEL, "--input", IMAGE, "--output-dir", "out"], "verify": [MODEL], "test": [DIGITS]}[command]
    dlac(command, *arguments, *BARE_METAL)
    monkeypatch.setenv("DLAC_SIMULATOR", "false")
    assert "the simulator stopped" in dlac(command, *arguments, *BARE_METAL, status=2)


TWO_MODELS = """
#include "first.h"
#include "second.h"
#include <string.h>

static char arena[FIRST_ARENA_BYTES + SECOND_ARENA_BYTES] __attribute__((aligned(DLAC_ALIGNMENT)));
static float x[3 * 9 * 11] = {1, 0.5F, 1}, y[2][5 * 7 * 9], digits[2][10];

int main(void) {
  const void *inputs[] = {x};
  for (int turn = 0; turn < 2; ++turn) {
    void *first[] = {y[turn]}, *second[] = {digits[turn]};
    memset(arena, 0xff, sizeof arena);
    if (first_run(first_weights, arena, inputs, first) || second_run(second_weights, arena, inputs, second) ||
        (turn == 0 && second_run(second_weights, arena, inputs, second)))
      return 1;
  }
  if (memcmp(y[0], y[1], sizeof y[0]) || memcmp(digits[0], digits[1], sizeof digits[0]) || y[0][0] == 0)
    return 3;
  return first_run(second_weights, arena, inputs, NULL) != DLAC_BAD_WEIGHTS ||
         first_run(NULL, arena, inputs, NULL) != DLAC_BAD_WEIGHTS ||
         first_run(first_weights, arena + 64, inputs, NULL) != DLAC_BAD_ADDRESS;
}
"""


def test_models_take_turns_in_one_arena_and_from_either_register_group(dlac, tmp_path):
    save_conv(tmp_path, noise(1, 3, 9, 11))
    dlac("compile", "model.onnx", *BARE_METAL, "--name", "first", "-o", "out")
    dlac("compile", MODEL, *BARE_METAL, "--name", "second", "-o", "out")
    (tmp_path / "out/both.c").write_text(TWO_MODELS)
    build(tmp_path / "out", "NAME=second", program="libsecond.a")
    run(build(tmp_path / "out", "NAME=first", "MAIN=both.c", "LDLIBS=libsecond.a", program="first_simulator"))


def through(tmp_path, edit):
    """A simulator whose requests pass through sed."""
    (tmp_path / "edited.sh").write_text(f"sed -u '{edit}' | nvdla-sim \"$@\"")
    return "sh edited.sh"


def test_a_timeout_names_the_layer(dlac, tmp_path):
    name = 'stem"); /* ??/'
    save_conv(tmp_path, noise(1, 3, 9, 11), name=name)
    dlac("compile", "model.onnx", *BARE_METAL, "--main", "-o", "out")
    never_starts = through(tmp_path, "/^write 5010 1$/d")
    printed = run(build(tmp_path / "out"), *TENSORS, status=2, DLAC_SIMULATOR=never_starts)
    assert f"a layer timed out: Conv '{name}'" in printed
    assert not (tmp_path / "y0.bin").exists()


def test_an_input_that_does_not_fit_is_named(dlac, tmp_path):
    save_conv(tmp_path, np.full((1, 3, 9, 11), 1e6, np.float32))
    dlac("compile", "model.onnx", *BARE_METAL, "--main", "-o", "out")
    assert "beyond the range of its port: x" in run(build(tmp_path / "out"), *TENSORS, status=1)
    assert "port: x" in dlac("run", "model.onnx", *BARE_METAL, "--input", "x.npy", "--output-dir", "y", status=1)


@pytest.mark.parametrize(
    "built, device, words",
    [
        ("nv_full", "nv_small", "not what --config named"),
        ("nv_small", "nv_full", "not what --config named"),
        ("nv_small", "nv_small_256", "not what --config named"),
        ("nv_small_256", "nv_small", "says nv_small; if it is wrong, define DLAC_STOCK_ROM"),
    ],
)
def test_other_hardware_is_refused(dlac, tmp_path, built, device, words):
    save_conv(tmp_path, noise(1, 3, 9, 11))
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
    dlac("compile", "model.onnx", *BARE_METAL, "--config", built, "--calibration", "table.json", "--main", "-o", "out")
    (tmp_path / "other.sh").write_text(f"exec nvdla-sim --serve --config {device}")
    (tmp_path / "out/model_simulator.c").write_text(
        (tmp_path / "out/model_simulator.c").read_text().replace("0x160000000", "0x60000000")
    )
    assert words in run(build(tmp_path / "out"), *TENSORS, status=2, DLAC_SIMULATOR="sh other.sh")


@pytest.mark.parametrize("width, banks", [(224, 7), (7680, 8)])
def test_pixels_stay_in_the_entries_that_the_rtl_asserts_unless_one_row_cannot(dlac, tmp_path, width, banks):
    save_conv(tmp_path, noise(1, 3, 40, width))
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")
    options = ["--input-format", "rgba8", "--pixel-mean", "128", "--pixel-scale", "0.04", "--narrow-tiles", "off"]
    dlac("compile", "model.onnx", "--config", "nv_small", "--calibration", "table.json", *options, "-o", "model.nvdla")
    assert set(re.findall(r"A8B8G8R8 .*?data_bank=(\d+)", dlac("inspect", "model.nvdla"))) == {str(banks)}
