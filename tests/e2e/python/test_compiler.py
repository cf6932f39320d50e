import os
import subprocess

import numpy as np
import pytest
from models import DIGITS_MODEL, SEVEN, one_node, relu, tensor
from onnx import TensorProto

import dlac


def test_compile_writes_what_the_command_writes(tmp_path):
    dlac.compile(DIGITS_MODEL, tmp_path / "library.nvdla", target_options={"O": 1})
    subprocess.run(["dlac", "compile", DIGITS_MODEL, "-O1", "-o", tmp_path / "command.nvdla"], check=True)
    assert (tmp_path / "library.nvdla").read_bytes() == (tmp_path / "command.nvdla").read_bytes()


@pytest.mark.parametrize("size", [1 << 16, "64KiB"])
def test_compile_takes_a_size_of_sram(tmp_path, size):
    dlac.compile(DIGITS_MODEL, tmp_path, target_options={"runtime": "baremetal", "sram": size})
    assert "dlac_board_sram" in (tmp_path / "model.c").read_text()


def test_compile_takes_constants_and_the_targets_options(tmp_path):
    model = one_node("Reshape", [tensor("x", [6]), tensor("to", [2], TensorProto.INT64)], [tensor("y", None)])
    options = {"name": "net", "main": True}
    dlac.compile(model, tmp_path, target="c", constants={"to": np.array([2, 3])}, target_options=options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.c", "net.h", "net.weights", "net_main.c"]
    assert "f32[2,3]" in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"taget": "c"}, TypeError, "no option 'taget'"),
        ({"threads": "many"}, TypeError, "'threads' cannot be 'many'"),
        ({"target": "gpu"}, dlac.Error, "no target 'gpu'"),
        ({"precision": "int3"}, dlac.Error, "choose one of fp16, int8"),
        ({"dims": {"n": (8, 1)}}, dlac.Error, "the smaller first"),
        ({"input_shapes": {"image": [-1]}}, dlac.Error, "the shape of 'image'"),
        (
            {"target": "c", "target_options": {"optimise": "size"}},
            dlac.Error,
            "no option 'optimise'; it has .*optimize",
        ),
        ({"target": "c", "target_options": {"optimize": "fun"}}, dlac.Error, "choose one of speed, size"),
    ],
)
def test_a_wrong_option_raises_and_writes_nothing(tmp_path, options, error, words):
    with pytest.raises(error, match=words):
        dlac.compile(DIGITS_MODEL, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_verify_reports_each_layer():
    result = dlac.verify(DIGITS_MODEL, {"image": SEVEN})
    assert result.passed
    assert len(result.layers) > 4
    assert all(layer.error <= layer.tolerance for layer in result.layers)
    assert 0 < result.layers[-1].total_error < 5e-3
    assert result.layers[-1].value == "probabilities"
    assert result.layers[0].layer in result.report


def test_verify_refuses_an_unknown_input():
    with pytest.raises(dlac.Error, match="no input 'picture'; it has 'image'"):
        dlac.verify(DIGITS_MODEL, {"picture": SEVEN})


def test_arrays_calibrate_as_their_files_do(tmp_path):
    images = [np.roll(SEVEN, shift) for shift in range(8)]
    (tmp_path / "data").mkdir()
    for index, image in enumerate(images):
        np.save(tmp_path / f"data/{index}.npy", image)
    command = ["dlac", "calibrate", DIGITS_MODEL, "--data", "data", "-o", "command.json", "--method", "percentile"]
    subprocess.run([*command, "--percentile", "99"], cwd=tmp_path, check=True)
    for data in (tmp_path / "data", ({"image": image} for image in images)):
        dlac.calibrate(DIGITS_MODEL, data, tmp_path / "table.json", method="percentile", percentile=99)
        assert (tmp_path / "table.json").read_text() == (tmp_path / "command.json").read_text()


def test_a_calibrated_model_runs_in_int8(tmp_path):
    dlac.calibrate(DIGITS_MODEL, [{"image": SEVEN}], tmp_path / "table.json")
    session = dlac.InferenceSession(
        DIGITS_MODEL, target="nvdla", config="nv_small", calibration=tmp_path / "table.json"
    )
    assert session.run(None, {"image": SEVEN})[0].argmax() == 7


def test_a_fault_in_the_samples_reaches_the_caller_and_writes_nothing(tmp_path):
    def samples():
        yield {"image": SEVEN}
        raise KeyError("no more")

    for data, error in [(samples(), KeyError), ([SEVEN], TypeError), ([], dlac.Error)]:
        with pytest.raises(error):
            dlac.calibrate(DIGITS_MODEL, data, tmp_path / "table.json")
    assert not list(tmp_path.iterdir())


def test_choices_take_any_letter_case_and_paths_any_bytes(tmp_path):
    model = tmp_path / os.fsdecode(b"mod\xe8le.onnx")
    model.write_bytes(DIGITS_MODEL.read_bytes())
    dlac.compile(model, model.with_suffix(".nvdla"), precision="FP16", fallback="None")
    dlac.compile(DIGITS_MODEL, tmp_path / "plain.nvdla")
    assert model.with_suffix(".nvdla").read_bytes() == (tmp_path / "plain.nvdla").read_bytes()


def test_a_session_keeps_its_files_when_the_working_folder_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dlac.calibrate(relu(["n"]), [{"x": np.float32([-1, 2])}], "table.json")
    (tmp_path / "board.json").write_text('{"version": 1, "base": "nv_small"}')
    session = dlac.InferenceSession(relu(["n"]), target="nvdla", config="board.json", calibration="table.json")
    monkeypatch.chdir(tmp_path.parent)
    assert session.run(None, {"x": [-1, 2]})[0] == pytest.approx([0, 2], abs=0.05)
