import json

import numpy as np
import pytest
from onnx import helper
from small_models import DIGITS, PROJECT, contents, save_model

MODEL = DIGITS / "model.onnx"


@pytest.mark.parametrize("target", ["nvdla", "c"])
def test_the_same_model_gives_the_same_bytes(dlac, tmp_path, target):
    dlac("compile", MODEL, "--target", target, "-o", "a/out", "--threads", 1)
    dlac("compile", MODEL, "--target", target.upper(), "-o", "b/out", "--threads", 2)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != {}


@pytest.mark.parametrize("target", ["nvdla", "c"])
def test_a_missing_or_truncated_model_is_named(dlac, tmp_path, target):
    assert "absent.onnx" in dlac("compile", "absent.onnx", "--target", target, "-o", "out", status=2)
    (tmp_path / "half.onnx").write_bytes(MODEL.read_bytes()[:20_000])
    assert "truncated" in dlac("compile", "half.onnx", "--target", target, "-o", "out", status=2)
    assert not (tmp_path / "out").exists()


def test_the_simulator_names_the_configuration_of_a_loadable(dlac, tmp_path):
    spec = PROJECT / "tests/unit/loadable/board.spec"
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/x.npy", np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 4, 4, 4))
    relu = helper.make_node("Relu", ["x"], ["y"])
    save_model(tmp_path / "relu.onnx", [relu], {"x": [1, 4, 4, 4]}, {"y": [1, 4, 4, 4]})
    dlac("calibrate", "relu.onnx", "--data", "data", "-o", "table")
    dlac("compile", "relu.onnx", "--calibration", "table", "--config", "nv_small_256", "-o", "relu.nvdla")
    check = ("relu.nvdla", "--check", "--strict")
    assert "pass --config nv_small_256" in dlac(*check, program="nvdla-sim", status=2)
    dlac(*check, "--config", spec, program="nvdla-sim")


def test_every_unsupported_node_is_listed_at_once(dlac, tmp_path):
    nodes = [
        helper.make_node("Det", ["x"], ["a"], "first"),
        helper.make_node("Relu", ["a"], ["y"], "fine"),
        helper.make_node("Floor", ["x"], ["z"], "second"),
    ]
    save_model(tmp_path / "net.onnx", nodes, {"x": [2, 4, 4]}, {"y": [2], "z": [2, 4, 4]})
    message = dlac("compile", "net.onnx", "-o", "out", status=2)
    assert all(words in message for words in ["net.onnx", "Det 'first'", "Floor 'second'", "--fallback c"])
    assert "fine" not in message
    assert not (tmp_path / "out").exists()


def test_a_node_that_becomes_several_is_listed_once(dlac, tmp_path):
    save_model(tmp_path / "net.onnx", [helper.make_node("Hardmax", ["x"], ["y"], "top")], {"x": [3, 4]}, {"y": [3, 4]})
    assert dlac("compile", "net.onnx", "-o", "out", status=2).count("Hardmax 'top'") == 1


def test_nodes_whose_sizes_depend_on_data_are_listed_too(dlac, tmp_path):
    nodes = [
        helper.make_node("NonZero", ["x"], ["where"], "search"),
        helper.make_node("Cast", ["where"], ["y"], "after", to=1),
    ]
    save_model(tmp_path / "net.onnx", nodes, {"x": [4]}, {"y": [1, "found"]})
    message = dlac("compile", "net.onnx", "-o", "out", status=2)
    assert all(words in message for words in ["NonZero 'search'", "Cast 'after'", "run time", "--fallback c"])


@pytest.mark.parametrize("target", ["nvdla", "c", "reference"])
def test_each_bad_file_is_refused_by_its_cause(dlac, tmp_path, shared, target):
    cases = sorted((shared / "refusals").glob("*/case.json"))
    assert cases
    for case in cases:
        message = dlac("compile", next(case.parent.rglob("model.onnx")), "--target", target, "-o", "out", status=2)
        cause = message.replace(str(case.parent), "").lower()
        assert any(name.lower() in cause for name in json.loads(case.read_text())["message_names"]), message
        assert not (tmp_path / "out").exists()


def test_passes_can_be_printed_and_timed(dlac):
    printed = dlac("compile", MODEL, "-o", "out", "--print-after", "fold-scales", "--time-passes")
    assert "// after fold-scales\nversion 2" in printed and "ms  import" in printed
    assert "fold-scales" in dlac("compile", MODEL, "-o", "out", "--print-after", "fold", status=2)


def test_a_printed_graph_reads_back(dlac):
    dlac(MODEL, "-o", "net.dlac", program="dlac-opt")
    assert dlac("net.dlac", "--passes", "common", program="dlac-opt") == dlac(
        MODEL, "--passes", "common", program="dlac-opt"
    )


def test_inspect_describes_a_model_and_its_loadable(dlac):
    summary = json.loads(dlac("inspect", MODEL, "--json"))
    assert summary["outputs"] == [{"name": "probabilities", "type": "f32[1,10]"}]
    assert summary["multiply_adds"] == 9 * (64 * 16 + 2 * 64 * 16 * 16 + 16 * 16 * 32) + 128 * 10
    dlac("compile", MODEL, "-o", "net.nvdla")
    assert "probabilities" in dlac("inspect", "net.nvdla")


def test_the_operator_page_is_current(dlac):
    assert dlac("ops") == (PROJECT / "docs/operators.md").read_text(), "run: dlac ops > docs/operators.md"


@pytest.mark.parametrize(
    "command", ["compile", "run", "verify", "test", "calibrate", "bench", "inspect", "ops", "set-dims", "report"]
)
def test_each_help_has_examples(dlac, command):
    assert f"Examples:\n  dlac {command}" in dlac(command, "--help")
