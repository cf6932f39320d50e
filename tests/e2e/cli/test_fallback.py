import os
import subprocess

import numpy as np
import onnx
import pytest
from mixed_models import WEIGHTS, error_of, save_with_softmax, softmax
from small_models import read_tensor

FALLBACK = ("model.onnx", "--fallback", "c")
STRICT = "-O1 -std=c99 -Wall -Wextra -Werror"


@pytest.fixture(autouse=True)
def model(tmp_path):
    save_with_softmax(tmp_path)


@pytest.fixture
def simulator(request):
    return request.config.getoption("programs") / "nvdla-sim"


def build(folder, program, *settings):
    subprocess.run(["make", "-s", "-f", "dlac.mk", program, f"CFLAGS={STRICT}", *settings], cwd=folder, check=True)


def run_program(tmp_path, program, **variables):
    """Runs the example program of the folder "out", from the folder above."""
    command = [tmp_path / "out" / program, "out/model.weights", "x.bin"]
    variables = {**os.environ, "DLAC_LOADABLES": "out", **variables}
    return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)


def test_compile_says_why_a_node_is_on_the_cpu(dlac, tmp_path):
    printed = dlac("compile", *FALLBACK, "-o", "out", "--name", "net")
    assert "2 parts run on nvdla, with 100.0% of the 1179648 MACs" in printed
    assert "Softmax 'middle': the hardware has no softmax" in printed
    assert sorted(path.name for path in (tmp_path / "out").glob("net*")) == [
        "net.c",
        "net.h",
        "net.weights",
        "net_0.nvdla",
        "net_1.nvdla",
    ]


def test_the_folder_builds_a_program_that_runs_on_the_simulator(dlac, tmp_path, simulator):
    dlac("compile", *FALLBACK, "-o", "out", "--main")
    build(tmp_path / "out", "model_simulator")
    assert run_program(tmp_path, "model_simulator", DLAC_SIMULATOR=f"'{simulator}' --strict").returncode == 0
    assert error_of(np.fromfile(tmp_path / "output_0.bin", np.float32), softmax) < 5e-3

    (tmp_path / "out/model_1.nvdla").unlink()
    failed = run_program(tmp_path, "model_simulator", DLAC_SIMULATOR=f"'{simulator}'")
    assert failed.returncode == 2
    assert "out/model_1.nvdla: cannot be read; DLAC_LOADABLES" in failed.stderr
    assert "nvdla 'part 1'" in failed.stderr


@pytest.mark.skipif("NVDLA_UMD" not in os.environ, reason="NVDLA_UMD does not name NVIDIA's runtime")
def test_nvidias_runtime_gives_the_simulators_bytes(dlac, tmp_path, simulator):
    dlac("compile", *FALLBACK, "-o", "out", "--main")
    outputs = []
    for program in "model_simulator", "model_nvidia":
        build(tmp_path / "out", program)
        assert run_program(tmp_path, program, DLAC_SIMULATOR=f"'{simulator}'").returncode == 0
        outputs.append((tmp_path / "output_0.bin").read_bytes())
        (tmp_path / "output_0.bin").unlink()
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("program", ["model_simulator", "model_nvidia"])
def test_a_program_refuses_another_models_loadable(dlac, tmp_path, simulator, program):
    if program == "model_nvidia" and "NVDLA_UMD" not in os.environ:
        pytest.skip("NVDLA_UMD does not name NVIDIA's runtime")
    dlac("compile", *FALLBACK, "-o", "out", "--main")
    build(tmp_path / "out", program)
    retrained = onnx.load(str(tmp_path / "model.onnx"))
    retrained.graph.initializer[0].raw_data = (-WEIGHTS).tobytes()
    onnx.save(retrained, str(tmp_path / "retrained.onnx"))
    dlac("compile", "retrained.onnx", "--fallback", "c", "-o", "other")

    for name, words in ("model_0.nvdla", "does not belong to this program"), ("model.weights", "another model"):
        own, other = (tmp_path / "out" / name).read_bytes(), (tmp_path / "other" / name).read_bytes()
        assert len(own) == len(other)
        (tmp_path / "out" / name).write_bytes(other)
        failed = run_program(tmp_path, program, DLAC_SIMULATOR=f"'{simulator}'")
        assert failed.returncode == 2 and words in failed.stderr
        assert not (tmp_path / "output_0.bin").exists()
        (tmp_path / "out" / name).write_bytes(own)


def test_a_run_is_not_disturbed_by_loadables_in_the_current_folder(dlac, tmp_path):
    (tmp_path / "model_0.nvdla").write_text("another model's")
    dlac("run", *FALLBACK, "--input", "x.npy", "--output-dir", "out")
    assert error_of(read_tensor(tmp_path / "out/output_0.pb"), softmax) < 5e-3


def test_keep_leaves_what_a_runner_needs_to_repeat_a_part(dlac, tmp_path, simulator):
    dlac("run", *FALLBACK, "--input", "x.npy", "--output-dir", "out", "--keep", "out", "--runner", simulator)
    assert error_of(read_tensor(tmp_path / "out/output_0.pb"), softmax) < 5e-3
    dlac("out/model_1.nvdla", "--input", "out/model_1_input_0.bin", "--output-prefix", "again", program="nvdla-sim")
    assert (tmp_path / "again0.bin").read_bytes() == (tmp_path / "out/model_1_output_0.bin").read_bytes()


def test_bench_times_both_sides(dlac):
    printed = dlac("bench", *FALLBACK)
    rows = ["pack 'x'", "MatMul 'first'", "Softmax 'middle'", "MatMul 'second'", "CPU, measured", "nv_full, estimated"]
    assert sorted(rows, key=printed.index) == rows


def test_a_file_is_not_taken_for_the_folder(dlac, tmp_path):
    assert "x.bin: is a file" in dlac("compile", *FALLBACK, "-o", "x.bin", status=2)
