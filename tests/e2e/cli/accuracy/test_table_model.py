"""A calibration table serves the model that it was measured on, and no other."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import save_model

WEIGHTS = np.float32(np.arange(-32, 32).reshape(8, 8) / 64)


def save(path, weights=WEIGHTS, activation="LeakyRelu", alpha=0.25):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["a"]), helper.make_node(activation, ["a"], ["y"], alpha=alpha)]
    save_model(path, nodes, {"x": ["n", 8]}, {"y": ["n", 8]})
    model = onnx.load(str(path))
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, str(path))
    return model


@pytest.fixture(autouse=True)
def table(dlac, tmp_path):
    save(tmp_path / "first.onnx")
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/x.npy", np.random.default_rng(0).standard_normal((16, 8)))
    dlac("calibrate", "first.onnx", "--data", "data", "-o", "table.json")
    return json.loads((tmp_path / "table.json").read_text())


@pytest.fixture
def compile_int8(dlac):
    def compile_int8(model, *options, status=0):
        options = options or ["--input-shape", "x=1x8"]
        int8 = ["--precision", "int8", "--calibration", "table.json"]
        return dlac("compile", model, *int8, *options, "-o", "net.nvdla", status=status)

    return compile_int8


@pytest.mark.parametrize("change", [{"weights": WEIGHTS.T}, {"activation": "Elu"}, {"alpha": 0.5}])
def test_another_model_with_the_same_names_is_refused(dlac, compile_int8, tmp_path, change):
    save(tmp_path / "second.onnx", **change)
    printed = compile_int8("second.onnx", status=2)
    assert all(words in printed for words in ["table.json", "'first.onnx'", "'second.onnx'", "dlac calibrate"])
    assert not (tmp_path / "net.nvdla").exists()
    fp16 = ["--calibration", "table.json", "--input", "data/x.npy", "-o", "out"]
    assert "another model" in dlac("run", "second.onnx", *fp16, status=2)


def test_the_same_model_is_known_in_any_form(dlac, compile_int8, tmp_path):
    compile_int8("first.onnx", "--dim", "n=3")
    dlac("set-dims", "first.onnx", "--dim", "n=1", "-o", "fixed.onnx")
    compile_int8("fixed.onnx")

    model = save(tmp_path / "renamed.onnx")
    model.doc_string = model.graph.node[0].name = "new"
    model.graph.node.reverse()
    onnx.save(model, str(tmp_path / "renamed.onnx"), save_as_external_data=True, size_threshold=0)
    compile_int8("renamed.onnx")


def test_stored_tables_keep_their_meaning(table):
    assert table["model"] == {"file": "first.onnx", "fingerprint": "4388ba4f3b881e52"}


def test_a_table_without_the_record_still_opens(compile_int8, tmp_path, table):
    first_version = {"format": table["format"], "version": 1, "ranges": table["ranges"]}
    (tmp_path / "table.json").write_text(json.dumps(first_version))
    compile_int8("first.onnx")


def test_a_damaged_record_is_refused(compile_int8, tmp_path, table):
    (tmp_path / "table.json").write_text(json.dumps({**table, "model": {"file": "first.onnx"}}))
    assert '"fingerprint"' in compile_int8("first.onnx", status=2)
