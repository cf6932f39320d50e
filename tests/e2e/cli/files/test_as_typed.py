"""Files and options as people save and type them work, or get a message that names the cause."""

import json

import numpy as np
import pytest
from onnx import helper
from small_models import DIGITS, contents, save_model, save_relu_case

MODEL = DIGITS / "model.onnx"
X = np.float32([[1, 2, 3]])
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be"]


def save_on_windows(path, text, encoding):
    path.write_bytes(("\ufeff" + text).replace("\n", "\r\n").encode(encoding))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_configuration_saved_on_windows_gives_the_same_loadable(dlac, tmp_path, encoding):
    text = '{\n\t"version": 1,\n\t"base": "NV_FULL",\n\t"name": "carte é",\n\t"bank_count": 2\n}\n'
    (tmp_path / "plain.json").write_bytes(text.encode())
    save_on_windows(tmp_path / "ma carte é.JSON", text, encoding)
    dlac("compile", MODEL, "--config", "plain.json", "-o", "a/net")
    dlac("compile", MODEL, "--config", "ma carte é.JSON", "-o", "b é/net")
    assert contents(tmp_path / "a") == contents(tmp_path / "b é")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_case_and_a_baseline_saved_on_windows_are_read(dlac, tmp_path, encoding):
    save_relu_case(tmp_path / "case", X, X * 1.02)
    dlac("test", "case", status=1)
    save_on_windows(tmp_path / "case/case.json", '{\n  "fp16_tolerance": 5E-2\n}\n', encoding)
    dlac("test", "case", "--save", "run.json")
    save_on_windows(tmp_path / "run.json", (tmp_path / "run.json").read_text(), encoding)
    assert "not compared" not in dlac("test", "case", "--baseline", "run.json")


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (b'{"fp16_tolerance": "0.05"}', "without quotes"),
        (b'{"fp16_tolerance": 0,05}', "decimal commas"),
        ('{"about": "café"}'.encode("cp1252"), "save it as UTF-8"),
        ("{}".encode("utf-16")[:-1], "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_its_cause(dlac, tmp_path, saved, words):
    save_relu_case(tmp_path / "case", X, X)
    (tmp_path / "case/case.json").write_bytes(saved)
    message = dlac("test", "case", status=2)
    assert "case.json: " in message and words in message


@pytest.mark.parametrize(
    "words",
    [
        ["compile", "--input-shape", "x=1,3,4,5"],
        ["COMPILE", "--input-shape", "x=1X3X4X5", "--target", "NVDLA", "--config", "NV_FULL", "--fallback", "None"],
        ["compile", "--input-shape", " x = [1, 3, 4, 5] ", "--threads", "08"],
        ["compile", "--dim", "N = 1\r", "--precision", "FP16\r", "--threads", "2\r"],
    ],
)
def test_options_mean_the_same_however_they_are_typed(dlac, tmp_path, words):
    shape = ["N", 3, 4, 5]
    save_model(tmp_path / "mon modèle.ONNX", [helper.make_node("Relu", ["x"], ["y"])], {"x": shape}, {"y": shape})
    dlac("compile", "mon modèle.ONNX", "--input-shape", "x=1x3x4x5", "-o", "plain")
    dlac(*words, "mon modèle.ONNX", "-o", "typed")
    assert (tmp_path / "typed").read_bytes() == (tmp_path / "plain").read_bytes()


@pytest.mark.parametrize(
    ("words", "cause", "status"),
    [
        (["compil", MODEL], "there is no command 'compil'", 2),
        (["compile", "net.onnx\r", "-o", "out"], r"net.onnx\x0d: cannot be read", 2),
        (["run", "--input", DIGITS / "seven.png", MODEL, "-o", "out"], "MODEL is required, before", 2),
        (["test", DIGITS, "--timeout", "-5"], "--timeout -5", 2),
        (["test", DIGITS, "--tolerance", "0,01"], "such as 5e-3", 2),
        (["run", MODEL, "--input", DIGITS / "seven.png", "--mean", "127.5", "-o", "out"], "divide them by 255", 2),
        (["calibrate", MODEL, "--data", DIGITS, "--percentile", "99", "-o", "out"], "--method percentile only", 0),
    ],
)
def test_a_slip_is_named(dlac, words, cause, status):
    assert cause in dlac(*words, status=status)


def test_a_dimensions_name_keeps_its_x(dlac, tmp_path):
    save_model(tmp_path / "net.onnx", [helper.make_node("Relu", ["x"], ["y"])], {"x": ["n"]}, {"y": ["n"]})
    dlac("set-dims", "net.onnx", "--input-shape", "x=index", "-o", "named.onnx")
    assert json.loads(dlac("inspect", "named.onnx", "--json"))["inputs"][0]["type"] == "f32[index]"


@pytest.mark.parametrize("target", ["c", "reference"])
@pytest.mark.parametrize("option", [["--precision", "int8"], ["--calibration", "table.json"]])
def test_an_option_that_the_target_would_ignore_is_refused(dlac, tmp_path, target, option):
    dlac("calibrate", MODEL, "--data", DIGITS, "-o", "table.json")
    printed = dlac("run", MODEL, "-t", target, *option, "--input", DIGITS / "seven.png", "-o", "out", status=2)
    assert "would ignore" in printed and option[0] in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--dim", "n=1", "--dim", "n=2"], "'n' is given twice"),
        (["--input-shape", "x=1", "--input-shape", "x=2"], "'x' is given twice"),
        (["--config", "twice.json"], "line 2: the key 'base' stands twice"),
        (["--precision", "int8", "--calibration", "twice.json"], "line 2: the key 'base' stands twice"),
    ],
)
def test_a_key_that_stands_twice_is_refused(dlac, tmp_path, words, cause):
    (tmp_path / "twice.json").write_text('{"base": "nv_full",\n "base": "nv_small"}')
    assert cause in dlac("compile", MODEL, *words, "-o", "out", status=2)
