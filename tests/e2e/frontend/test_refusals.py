"""Bad models get exit status 2, a message that names the cause, and no output."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import check, dlac, floats, ints, parse, refusal, save

RELU = "(float[2] x) => (float[2] y) { y = Relu(x) }"
SHARED = os.environ.get("DLAC_SHARED_DIR", "")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"\xef\xbb\xbf\n<HTML><body>Not found</body></HTML>", "web page"),
        (b'name: "net"\nlayer {\n  type: "Convolution"\n}\n', "Caffe"),
        (b"\x0a\x03net\xa2\x06\x0d\x12\x0bConvolution", "Caffe"),
        (b"PK\x03\x04\x00\x00\x08\x08archive/data.pkl", "PyTorch"),
        (b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.", "PyTorch"),
        (b"\x1c\x00\x00\x00TFL3\x14\x00", "TFLite"),
        (b"\x89HDF\r\n\x1a\n\x00", "Keras"),
        (b'\x10\x00\x00\x00\x00\x00\x00\x00{"weight":{}}', "safetensors"),
        (bytes(64), "not an ONNX model"),
    ],
)
def test_other_files_are_recognised(tmp_path, contents, words):
    assert words in refusal(tmp_path, contents)


def test_every_truncation_is_refused(tmp_path):
    whole = parse(RELU).SerializeToString()
    for length in range(1, whole.index(b"\x42\x04\x0a\x00") + 6, 3):
        assert "truncated" in refusal(tmp_path, whole[:length])


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[2] x) => (float[2] y) { y = Add(x, z) z = Relu(y) }", "cycle"),
        ("(float[2] x) => (float[2] y) { y = Add(x, y) }", "cycle"),
        ("(float[2] x) => (float[2] y) { y = Add(x, z) }", "'z' is not defined"),
        ("(float[2] x) => (float[2] y) { y = Relu(x) y = Abs(x) }", "defined more than once"),
        ("(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }", "do not broadcast"),
        ("(float[2,3] x) => (float[2,3] y) { y = MatMul(x, x) }", "do not match"),
        ("(float[2] x) => (int64[2] y) { y = Relu(x) }", "declared with the type i64[2]"),
        ("(float[2] x) => (float[2] y) { y = Softmax<axis=1>(x) }", "axis 1 is out of range"),
        ("(float[2] x) => (float[2] y) { y = Softmax<axis=0.5>(x) }", "wrong type"),
        ("(float[2] x) => (float[2] y) { y = Add(x) }", "input 1 is missing"),
        ("(string[2] x) => (string[2] y) { y = Identity(x) }", "string tensors"),
        ("(float[65536,65536,65536] x) => (float[2] y) { y = Relu(x) }", "too large"),
        ("(float[1,1,1,1,1,1,1,1,1,1,1,1,1] x) => (float[1] y) { y = Relu(x) }", "limit of 12 axes"),
        ("(float[N,3,?] x) => (float[2] y) { y = Relu(x) }", "add --dim N=SIZE --dim x:2=SIZE"),
        ("(float[1] x, int64[2] s) => (float[A,B] y) { y = Expand(x, s) }", "SIZE, or add --constant s=FILE"),
    ],
)
def test_faulty_graphs_are_explained(tmp_path, graph, words):
    assert words in refusal(tmp_path, parse(graph))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--dim", "M=1"], "no such dimension in its inputs; it has 'N'"),
        (["--input-shape", "z=1x3"], "no such input; it has 'x'"),
        (["--input-shape", "x=1x4"], "dlac set-dims"),
        (["--input-shape", "x=3"], "f32[N,3], but is given [3]"),
        (["--input-shape", "x=9x3", "--dim", "N=1..8"], "contradicts --dim N=1..8"),
    ],
)
def test_options_that_do_not_fit_are_explained(tmp_path, options, words):
    assert words in refusal(tmp_path, parse("(float[N,3] x) => (float[N,3] y) { y = Relu(x) }"), *options)


def test_every_unsupported_node_is_listed(tmp_path):
    graph = """(float[2] x, bool c) => (float[2] y) {
      a = local.First(x)
      b = Relu(a)
      d = local.Second(b)
      e = Softmax<axis=5>(x)
      y = If(c) <then_branch = t () => (float[2] p) { p = local.Third(d) },
                 else_branch = f () => (float[2] q) { q = Abs(e) }> }"""
    message = refusal(tmp_path, parse(graph))
    assert "4 nodes" in message
    assert all(name in message for name in ("First 'a'", "Second 'd'", "Third 'p'", "Softmax 'e'"))


def test_a_recursive_function_is_refused(tmp_path):
    function = '<domain: "local", opset_import: ["local" : 1]> F (a) => (b, c) { b = local.F(a) c = local.F(a) }'
    model = parse("(float[2] x) => (float[2] y) { y = local.F(x) }", functions=function)
    message = refusal(tmp_path, model)
    assert "recursive" in message
    assert len(message) < 5000


def test_a_weight_of_the_wrong_length_is_refused(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=floats(2))
    model.graph.initializer[0].dims[0] = 1 << 32
    assert "holds 8 bytes" in refusal(tmp_path, model)


def test_an_index_out_of_range_stops_the_run(tmp_path):
    model = parse("(float[2,2] x, int64[2,1] i) => (float[2,1] y) { y = GatherElements<axis=1>(x, i) }")
    np.save(tmp_path / "x.npy", floats(2, 2))
    np.save(tmp_path / "i.npy", ints([2], [0]))
    inputs = ["--input", tmp_path / "x.npy", "--input", tmp_path / "i.npy"]
    for target in ("reference", "c"):
        result = dlac("run", save(tmp_path, model), "--target", target, *inputs, "--output-dir", tmp_path / "out")
        assert result.returncode == 2
        assert "index" in result.stderr


def with_external_weights(weights, location, offset=0):
    size = weights.size
    model = parse(f"(float[{size}] x) => (float[{size}] y) {{ y = Add(x, w) }}", w=weights)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    tensor.external_data.add(key="offset", value=str(offset))
    return model


@pytest.mark.parametrize("offset", [0, 3, 4100])
def test_external_data_is_read_at_any_offset(tmp_path, offset):
    w, x = floats(40000), floats(40000, seed=1)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(bytes(offset) + w.tobytes())
    check(tmp_path, with_external_weights(w, "data/w.bin", offset), ([x], [x + w]), targets=["reference"])


@pytest.mark.parametrize(
    ("location", "offset", "words"),
    [
        ("none.bin", 0, "none.bin' is missing"),
        ("w.bin", 4, "truncated"),
        ("w.bin", 2**64 - 1, "truncated"),
        ("w.bin", -1, "no size"),
        ("../secret.bin", 0, "outside"),
        ("a/../../secret.bin", 0, "outside"),
        ("{parent}/secret.bin", 0, "outside"),
        ("link.bin", 0, "outside"),
    ],
)
def test_faulty_external_data_is_explained(tmp_path, location, offset, words):
    (folder := tmp_path / "model").mkdir()
    (folder / "w.bin").write_bytes(bytes(8))
    (tmp_path / "secret.bin").write_bytes(bytes(8))
    (folder / "link.bin").symlink_to(tmp_path / "secret.bin")
    assert words in refusal(folder, with_external_weights(floats(2), location.format(parent=tmp_path), offset))


@pytest.mark.skipif(not SHARED, reason="DLAC_SHARED_DIR is not set")
@pytest.mark.parametrize("target", ["c", "nvdla"])
def test_the_shared_refusals_name_their_causes(tmp_path, target):
    cases = sorted(Path(SHARED, "refusals").iterdir())
    assert cases
    for case in cases:
        result = dlac("compile", case / "model.onnx", "--target", target, "-o", tmp_path / "out")
        message = result.stderr.replace(str(case), "").lower()
        assert result.returncode == 2
        assert any(word.lower() in message for word in json.loads((case / "case.json").read_text())["message_names"])
        assert not (tmp_path / "out").exists()
