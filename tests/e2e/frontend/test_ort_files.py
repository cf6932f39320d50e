"""Models as ONNX Runtime saves them in its .ort format, held to its own results."""

import random

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx_models import dlac, floats, ints, parse, save, write_case

runtime = pytest.importorskip("onnxruntime")
LEVELS = {
    "basic": runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
}


def network():
    graph = """(float[N,3,8,8] x) => (float[N,5] y) {
        c = Conv<pads=[1,1,1,1]>(x, w, b)  r = LeakyRelu<alpha=0.2>(c)
        p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)  f = Flatten(p)
        g = Gemm<transB=1>(f, v)  t = Tanh(g)  y = Softmax(t) }"""
    return parse(graph, w=floats(4, 3, 3, 3), b=floats(4), v=floats(5, 64) / 8), [floats(2, 3, 8, 8)]


def control_flow():
    graph = """(float[3] x, bool flag) => (float[3] y, float[4,3] rows) {
        y, rows = Loop<body = trip (int64 i, bool go, float[3] s) => (bool on, float[3] next, float[3] row) {
            on = Identity(go)  row = Mul(s, x)
            next = If<then_branch = a () => (float[3] u) { u = Add(s, k) },
                      else_branch = b () => (float[3] v) { v = Sub(s, x) }>(flag) }>(count, flag, x) }"""
    return parse(graph, k=floats(3, seed=1), count=np.int64(4)), [floats(3), np.array(True)]


def odd_weights():
    graph = """(float[2,3] x) => (float[2,3] y, int64[2,3] z) {
        s = Shape(x)  z = ConstantOfShape<value = int64[1] {7}>(s)
        h = Cast<to=1>(halves)  m = Mul(x, h)  a = Add(m, sparse)  y = Where(mask, a, x) }"""
    model = parse(graph, halves=floats(3).astype(np.float16), mask=np.array([True, False, True]))
    values, places = numpy_helper.from_array(floats(2), "sparse"), numpy_helper.from_array(ints(1, 5), "places")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 3]))
    return model, [floats(2, 3)]


def weights_as_inputs():
    """The optimiser merges the two equal weights, and leaves both inputs."""
    graph = "(float[2,3] x, float[3] a, float[3] b) => (float[2,3] y) { s = Add(x, a)  y = Mul(s, b) }"
    model = parse(graph, opset=8, a=floats(3), b=floats(3))
    model.ir_version = 3
    return model, [floats(2, 3)]


def run(path, inputs):
    session = runtime.InferenceSession(path)
    return session.run(None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)})


def write_ort_case(folder, make=network, level="extended"):
    model, inputs = make()
    source = save(folder, model)
    write_case(folder, model, (inputs, run(source, inputs)))
    options = runtime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = LEVELS[level], str(folder / "model.ort")
    runtime.InferenceSession(source, options)
    source.unlink()
    return folder / "model.ort"


def succeed(*arguments):
    result = dlac(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("make", [network, control_flow, odd_weights, weights_as_inputs])
def test_a_file_gives_the_results_of_its_source(tmp_path, make, level):
    write_ort_case(tmp_path, make, level)
    for target in ("reference", "c"):
        succeed("test", tmp_path, "--target", target)


def test_every_command_takes_it(tmp_path):
    model, table = write_ort_case(tmp_path), tmp_path / "table.json"
    assert "f32[N,3,8,8]" in succeed("inspect", model)
    succeed("test", tmp_path)
    succeed("calibrate", model, "--data", tmp_path, "-o", table)
    succeed("verify", model, "--config", "nv_small", "--calibration", table)
    succeed("report", model, "--dim", "N=1", "-o", tmp_path / "report.html")


@pytest.mark.parametrize("name", ["MODEL.ORT", "model.onnx", "model.bin"])
def test_the_contents_tell_the_format(tmp_path, name):
    model = write_ort_case(tmp_path).rename(tmp_path / name)
    succeed("compile", model, "--dim", "N=1", "-o", tmp_path / "net.nvdla")


def test_set_dims_writes_a_file_that_onnx_runtime_runs(tmp_path):
    model, fixed, named = write_ort_case(tmp_path), tmp_path / "fixed.ort", tmp_path / "named.ort"
    succeed("set-dims", model, "--dim", "N=2", "-o", fixed)
    succeed("set-dims", fixed, "--dim", "x:0=batch", "--dim", "y:0=batch", "-o", named)
    inputs = network()[1]
    for path, size in ((fixed, 2), (named, "batch")):
        session = runtime.InferenceSession(path)
        assert [port.shape[0] for port in session.get_inputs() + session.get_outputs()] == [size, size]
        assert np.array_equal(run(path, inputs)[0], run(model, inputs)[0])
        assert f"f32[{size},3,8,8]" in succeed("inspect", path)


def refused(model, contents):
    model.write_bytes(contents)
    result = dlac("compile", model, "--dim", "N=1", "-o", model.with_name("out"))
    assert result.returncode == 2 and str(model) in result.stderr and not model.with_name("out").exists()
    return result.stderr


def test_a_bad_file_is_refused_with_its_cause(tmp_path):
    model = write_ort_case(tmp_path)
    whole = model.read_bytes()
    for size in (8, 100, len(whole) // 2, len(whole) - 8):
        assert "truncated" in refused(model, whole[:size])
    assert "empty" in refused(model, b"")
    assert "LFS" in refused(model, b"version https://git-lfs.github.com/spec/v1\n")
    assert "ends in .onnx" in refused(model, network()[0].SerializeToString())
    assert "format version '9'" in refused(model, whole.replace(b"\1\0\0\0006\0", b"\1\0\0\0009\0"))


def test_damage_is_survived(tmp_path):
    model, draw = write_ort_case(tmp_path), random.Random(1)
    whole, statuses = model.read_bytes(), set()
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(4):
            damaged[draw.randrange(len(whole))] = draw.randrange(256)
        model.write_bytes(damaged)
        statuses.add(dlac("compile", model, "--target", "c", "--dim", "N=1", "-o", tmp_path / "out").returncode)
    assert statuses == {0, 2}
