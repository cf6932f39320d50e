"""--input-format with --fallback c."""

import os
import subprocess

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import read_tensor, save_model

FALLBACK = ("model.onnx", "--fallback", "c")
MEANS, SCALES = np.array([124, 116, 104]), np.array([0.017, 0.018, 0.02])
RGBA8 = ("--input-format", "rgba8", "--pixel-mean", "124,116,104", "--pixel-scale", "0.017,0.018,0.02")
random = np.random.default_rng(1)
# A row is no multiple of the device's 32 bytes, and alpha is noise.
PIXELS = random.integers(0, 256, (2, 20, 21, 4), np.uint8)
WEIGHTS = random.standard_normal((16, 3), np.float32) / 2


def error_of(got, expected):
    return np.linalg.norm(got.reshape(expected.shape) - expected) / np.linalg.norm(expected)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def save_image_model(folder, image, nhwc=False, cpu_reads_image=False):
    """Writes model.onnx and x.npy for an NHWC image, and returns what the outputs must be."""
    x = image.astype(np.float32).transpose(0, 3, 1, 2)
    weights = WEIGHTS[:, : x.shape[1]]
    source = "nchw" if nhwc else "x"
    nodes = [helper.make_node("Transpose", ["x"], [source], perm=[0, 3, 1, 2])] if nhwc else []
    nodes += [
        helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(weights[..., None, None].copy())),
        helper.make_node("Conv", [source, "w"], ["a"]),
        helper.make_node("Softmax", ["a"], ["y"], axis=1),
    ]
    expected = {"y": softmax(np.einsum("nchw,kc->nkhw", x, weights))}
    if cpu_reads_image:
        nodes.append(helper.make_node("Softmax", [source], ["z"], axis=1))
        expected["z"] = softmax(x)
    given = np.ascontiguousarray(x.transpose(0, 2, 3, 1) if nhwc else x)
    save_model(folder / "model.onnx", nodes, {"x": given.shape}, {name: y.shape for name, y in expected.items()})
    np.save(folder / "x.npy", given)
    return list(expected.values())


def run_on_pixels(request, folder, pixels):
    """Builds the folder "out", and gives its program's status."""
    flags = "CFLAGS=-O0 -std=c99 -Wall -Wextra -Werror"
    subprocess.run(["make", "-s", "-f", "dlac.mk", "model_simulator", flags], cwd=folder / "out", check=True)
    pixels.tofile(folder / "out/x.bin")
    simulator = request.config.getoption("programs") / "nvdla-sim"
    variables = {**os.environ, "DLAC_SIMULATOR": f"'{simulator}' --strict"}
    return subprocess.run(["./model_simulator", "model.weights", "x.bin"], cwd=folder / "out", env=variables).returncode


def output_of(folder, index):
    return np.fromfile(folder / f"out/output_{index}.bin", np.float32)


@pytest.mark.parametrize("nhwc, cpu_reads_image", [(False, False), (False, True), (True, False), (True, True)])
def test_the_program_takes_pixels(dlac, request, tmp_path, nhwc, cpu_reads_image):
    expected = save_image_model(tmp_path, (PIXELS[..., :3] - MEANS) * SCALES, nhwc, cpu_reads_image)
    dlac("compile", *FALLBACK, *RGBA8, "-o", "out", "--main")
    header = (tmp_path / "out/model.h").read_text()
    assert f"MODEL_INPUT_0_BYTES {PIXELS.size} " in header
    assert "R, G, B, A" in header and "means 124, 116, 104" in header
    # A Transpose that both sides need runs on the CPU, so the device then reads no pixels.
    assert ("A8B8G8R8" in dlac("inspect", "out/model_0.nvdla")) != (nhwc and cpu_reads_image)
    assert ("convert 'x as pixels'" in (tmp_path / "out/model.c").read_text()) == cpu_reads_image
    assert run_on_pixels(request, tmp_path, PIXELS) == 0
    for index, (y, bound) in enumerate(zip(expected, [5e-3, 1e-5], strict=False)):
        assert error_of(output_of(tmp_path, index), y) < bound


def test_fp16_pixels_may_hold_nan_only_past_the_channels(dlac, request, tmp_path):
    pixels = (PIXELS / 128).astype(np.float16)
    pixels[..., 3] = np.nan
    expected = save_image_model(tmp_path, pixels[..., :3], cpu_reads_image=True)
    dlac("compile", *FALLBACK, "--input-format", "rgba16f", "-o", "out", "--main")
    assert run_on_pixels(request, tmp_path, pixels) == 0
    assert all(error_of(output_of(tmp_path, index), y) < 5e-3 for index, y in enumerate(expected))
    pixels[1, 2, 3, 2] = np.nan
    assert run_on_pixels(request, tmp_path, pixels) == 2


@pytest.mark.parametrize("layout", [[], ["--io-layout", "nhwc"]])
def test_commands_round_their_input_to_pixels(dlac, tmp_path, layout):
    expected = save_image_model(tmp_path, (PIXELS[..., :3] - MEANS) * SCALES, cpu_reads_image=True)
    x = np.load(tmp_path / "x.npy")
    np.save(tmp_path / "x.npy", x + random.uniform(-0.008, 0.008, x.shape).astype(np.float32))
    options = (*FALLBACK, *RGBA8, *layout, "--input", "x.npy")
    dlac("run", *options, "--output-dir", "out", "--keep", "out")
    kept = np.fromfile(tmp_path / "out/input_0.bin", np.uint8).reshape(PIXELS.shape)
    assert np.array_equal(kept[..., :3], PIXELS[..., :3])
    assert error_of(read_tensor(tmp_path / "out/output_1.pb"), expected[1]) < 1e-5
    assert "input as pixels" in dlac("verify", *options)
    np.save(tmp_path / "x.npy", x * 4)
    assert "--pixel-mean" in dlac("run", *options, "--output-dir", "out", status=1)


def test_gray_pixels_in_int8(dlac, tmp_path):
    expected = save_image_model(tmp_path, (PIXELS[..., :1] - 128.0) / 64)
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/x.npy", np.load(tmp_path / "x.npy"))
    dlac("calibrate", "model.onnx", "--data", "data", "-o", "table")
    gray = ("--input-format", "r8", "--pixel-mean", "128", "--pixel-scale", 1 / 64)
    int8 = ("--config", "nv_small", "--calibration", "table")
    dlac("run", *FALLBACK, *gray, *int8, "--input", "x.npy", "--output-dir", "out", "--keep", "out")
    assert (tmp_path / "out/input_0.bin").read_bytes() == PIXELS[..., 0].tobytes()
    assert error_of(read_tensor(tmp_path / "out/output_0.pb"), expected[0]) < 0.05


def test_options_that_do_not_suit_the_image_are_refused(dlac, tmp_path):
    save_image_model(tmp_path, PIXELS[..., :3] / 255)
    compile_to = ("compile", *FALLBACK, "-o", "out", "--input-format")
    assert "no input is an image of at most 1" in dlac(*compile_to, "r8", status=2)
    assert "2 numbers, but input 'x' has 3" in dlac(*compile_to, "rgba8", "--pixel-mean", "1,2", status=2)
