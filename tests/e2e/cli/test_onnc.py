import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from small_models import DIGITS, PROJECT, contents, read_tensor, save_model

MODEL = DIGITS / "model.onnx"
INPUT = DIGITS / "test_data_set_0/input_0.pb"
SCORES = read_tensor(DIGITS / "test_data_set_0/output_0.pb").ravel()
RUNTIME = PROJECT / "compat/onnc/runtime"


def build(folder, source):
    sources = [source, Path(__file__).with_name("onnc_main.c"), *RUNTIME.glob("*.c")]
    flags = ["-std=c99", "-Wall", "-Werror", "-I", RUNTIME, "-x", "c"]
    subprocess.run(["cc", *flags, *sources, "-lm", "-o", "inference"], cwd=folder, check=True)


def infer(folder, *files):
    return subprocess.run([folder / "inference", *files], cwd=folder, capture_output=True, text=True)


def outputs_of(result):
    """The bytes that `completed` got in each call."""
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert all(line.startswith("42") for line in lines)
    return [bytes.fromhex(line[2:]) for line in lines]


def test_model_main_runs_in_an_onnc_style_program(dlac, tmp_path):
    dlac("-mquadruple", "clang", MODEL, "-o", "src/service.c", program="onnc")
    dlac(INPUT, "seven.input", program="pb2t")
    build(tmp_path, "src/service.c")
    (scores,) = outputs_of(infer(tmp_path, "seven.input", "src/service.weight"))
    np.testing.assert_allclose(np.frombuffer(scores, np.float32), SCORES, atol=1e-5)

    for files, words in [(["seven.input"] * 2, "weight file"), (["src/service.weight"] * 2, "an input")]:
        result = infer(tmp_path, *files)
        assert (result.returncode, result.stdout) == (1, "")
        assert words in result.stderr


def test_each_output_is_completed_in_order_with_its_actual_size(dlac, tmp_path):
    nodes = [
        helper.make_node("Sub", ["a", "b"], ["difference"]),
        helper.make_node("NonZero", ["difference"], ["places"]),
        helper.make_node("Cast", ["places"], ["where"], to=1),
    ]
    save_model(tmp_path / "m.onnx", nodes, {"a": [3], "b": [3]}, {"difference": [3], "where": [1, "count"]})
    np.save(tmp_path / "a.npy", np.float32([1, 2, 3]))
    np.save(tmp_path / "b.npy", np.float32([0, 2, 5]))
    dlac("m.onnx", "--mquadruple=clang", program="onnc")
    dlac("a.npy", "b.npy", "m.input", program="pb2t")
    build(tmp_path, "a.out")
    outputs = outputs_of(infer(tmp_path, "m.input", "a.weight"))
    assert [np.frombuffer(output, np.float32).tolist() for output in outputs] == [[1, 0, -2], [0, 2]]


def test_an_input_file_has_onncs_layout(dlac, tmp_path):
    dlac(INPUT, "seven.input", program="pb2t")
    header = struct.pack("=8sQQQ", b".TSR", 1, 32, 256)
    assert (tmp_path / "seven.input").read_bytes() == header + read_tensor(INPUT).tobytes()


def test_the_loadable_is_dlacs_under_onncs_name(dlac, tmp_path):
    dlac("-mquadruple", "nvdla", MODEL, program="onnc")
    dlac(MODEL, "-mquadruple", "nvdla-unknown-linux", "-march", "x", "-verbose=4", "-o=named.nvdla", program="onnc")
    dlac("compile", MODEL, "-o", "own.nvdla")
    files = contents(tmp_path)
    assert sorted(map(str, files)) == ["named.nvdla", "out.nvdla", "own.nvdla"]
    assert len(set(files.values())) == 1


@pytest.mark.parametrize(
    ("program", "arguments", "words"),
    [
        ("onnc", ["absent.onnx"], "absent.onnx"),
        ("onnc", [MODEL, "-mquadruple", "cortexm"], "no target for the quadruple 'cortexm'"),
        ("onnc", [MODEL, "-o", "x.weight"], "the weight file's name"),
        ("onnc", [MODEL, "--verbose=loud"], "--verbose"),
        ("onni", [MODEL], "or --dry-run"),
        ("onni", [MODEL, DIGITS / "test_data_set_0/output_0.pb"], "input 'image'"),
        ("pb2t", [INPUT], "the file to write"),
    ],
)
def test_a_refusal_has_a_status_and_writes_nothing(dlac, tmp_path, program, arguments, words):
    assert words in dlac(*arguments, program=program, status=2)
    assert not contents(tmp_path)


@pytest.mark.parametrize("flag", ["-h", "-?", "-help", "--help"])
def test_help_has_onncs_spellings(dlac, flag):
    assert "mquadruple" in dlac(flag, program="onnc")


@pytest.mark.parametrize("flags", [[], ["--onnx-opt", "-fLinearScanAlgo=best-fit", "--enable-x86-fuse-conv-relu"]])
def test_onni_prints_onncs_brackets(dlac, flags):
    printed = dlac(MODEL, INPUT, "--quiet", *flags, program="onni")
    assert printed.startswith("[") and printed.endswith(", ]\n")
    np.testing.assert_allclose([float(number) for number in printed[1:-4].split(", ")], SCORES, atol=2e-6)


def test_onni_writes_a_tensor_and_takes_a_flat_input(dlac, tmp_path):
    np.save(tmp_path / "flat.npy", read_tensor(INPUT).ravel())
    assert dlac(MODEL, "flat.npy", "-o", "out.tsr", "-quiet", program="onni") == ""
    np.testing.assert_allclose(read_tensor(tmp_path / "out.tsr").ravel(), SCORES, atol=1e-6)


@pytest.mark.parametrize(("flags", "level"), [([], 1), (["-v", "-v"], 2), (["--verbose=1", "-verbose=4"], 4)])
def test_onni_prints_the_levels_asked_for(dlac, tmp_path, flags, level):
    nodes = [helper.make_node("Relu", [a], [b]) for a, b in ["xa", "ab", "by"]]
    save_model(tmp_path / "m.onnx", nodes, {"x": [64]}, {"y": [64]})
    lines = dlac("m.onnx", "--dry-run", *flags, program="onni").splitlines()
    assert lines[:2] == ["[v1] weight memory: 0", "[v1] internal memory: 512"]
    assert {line[:4] for line in lines} == {f"[v{number}]" for number in range(1, level + 1)}
