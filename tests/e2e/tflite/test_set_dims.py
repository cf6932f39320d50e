"""dlac set-dims writes copies that LiteRT runs."""

import zipfile

import numpy as np
from tflite_models import LiteRt, Model, assert_agree, dlac, litert, options, run, schema


def two_layers(dtype="int8", flattens_to=None):
    m = Model()
    x, w = m.input([1, 8], dtype), m.weights([4, 8], dtype)
    y = m.op("FULLY_CONNECTED", [x, w, m.bias(4, x, w)], options("FullyConnected"), shape=[1, 4], dtype=dtype, span=8)
    m.op("RESHAPE", [y, flattens_to or [-1, 2, 2]], shape=[1, 2, 2])
    return m


def shapes_in(path):
    tensors = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0).subgraphs[0].tensors
    return {tensor.name.decode(): list(tensor.shape) for tensor in tensors}


def test_every_tensor_follows_a_new_size(tmp_path):
    m = two_layers()
    path, copy, feeds = m.save(tmp_path), tmp_path / "copy.tflite", [m.numbers([3, 8], "int8")]
    assert dlac("set-dims", path, "-o", copy, "--input-shape", "x0=3,8") == ""
    assert shapes_in(copy) == shapes_in(path) | {"x0": [3, 8], "FULLY_CONNECTED3": [3, 4], "RESHAPE5": [3, 2, 2]}
    assert list(litert.Interpreter(model_path=str(copy)).get_input_details()[0]["shape"]) == [3, 8]
    expected = LiteRt(m.serialize())(feeds)
    assert_agree(["y"], LiteRt(copy.read_bytes())(feeds), expected)
    assert_agree(["y"], run(copy, feeds), expected)


def test_a_size_is_opened_and_fixed_again(tmp_path):
    m = two_layers()
    opened, fixed, feeds = tmp_path / "open.tflite", tmp_path / "fixed.tflite", [m.numbers([5, 8], "int8")]
    assert dlac("set-dims", m.save(tmp_path), "-o", opened, "--dim", "x0:0=N", "--dim", "RESHAPE5:0=N") == ""
    interpreter = litert.Interpreter(model_path=str(opened))
    interpreter.resize_tensor_input(0, [5, 8], strict=True)
    assert list(interpreter.get_output_details()[0]["shape_signature"]) == [-1, 2, 2]
    assert_agree(["y"], run(opened, feeds), LiteRt(opened.read_bytes())(feeds))
    dlac("set-dims", opened, "-o", fixed, "--dim", "x0:0=5")
    assert list(litert.Interpreter(model_path=str(fixed)).get_input_details()[0]["shape_signature"]) == [5, 8]


def test_sizes_that_the_graph_does_not_take(tmp_path):
    path, copy = two_layers(flattens_to=[1, 2, 2]).save(tmp_path), tmp_path / "copy.tflite"
    for change, cause in [("x0:0=3", "RESHAPE"), ("RESHAPE5:1=7", "gives i8[1,2,2]"), ("y:0=1", "no input or output")]:
        assert cause in dlac("set-dims", path, "-o", copy, "--dim", change, status=2)
        assert not copy.exists()
    assert "pins a size" in dlac("set-dims", path, "-o", copy, "--dim", "x0:0=N")


def test_packed_labels_survive(tmp_path):
    path, copy = two_layers().save(tmp_path), tmp_path / "copy.tflite"
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    dlac("set-dims", path, "-o", copy, "--dim", "x0:0=2")
    assert copy.read_bytes()[-22:].startswith(b"PK\5\6")
    with zipfile.ZipFile(copy) as archive:
        assert archive.read("labels.txt") == b"cat\ndog\n"


def test_a_calibration_table_serves_the_copy_but_no_other_model(tmp_path):
    m = two_layers("float32")
    path, copy, table = m.save(tmp_path), tmp_path / "copy.tflite", tmp_path / "table.json"
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "samples.npy", m.numbers([16, 8], "float32"))
    dlac("calibrate", path, "--data", tmp_path / "data", "-o", table)
    dlac("set-dims", path, "-o", copy, "--dim", "x0:0=2")
    settings = ["--config", "nv_small", "--calibration", table, "-o", tmp_path / "out.nvdla"]
    dlac("compile", copy, *settings)
    m.graph.operators[0].builtinOptions.fusedActivationFunction = 1
    assert "table.json" in dlac("compile", m.save(tmp_path), *settings, status=2)
