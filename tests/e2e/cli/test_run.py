import numpy as np
import pytest
from onnx import helper
from small_models import DIGITS, read_tensor, save_model

TARGETS = ["reference", "c", "nvdla"]


@pytest.fixture
def difference(tmp_path):
    """A model of y = a - b with a symbolic batch, and files of one row for each input."""
    shape = ["N", 4]
    save_model(
        tmp_path / "net.onnx", [helper.make_node("Sub", ["a", "b"], ["y"])], {"a": shape, "b": shape}, {"y": shape}
    )
    np.save(tmp_path / "five é.npy", np.full([1, 4], 5, np.float32))
    np.save(tmp_path / "two.npy", np.full([1, 4], 2, np.float32))
    return "run", "net.onnx", "--output-dir", "out"


@pytest.mark.parametrize("target", TARGETS)
def test_the_example_reads_a_seven(dlac, target):
    model = DIGITS / "model.onnx"
    assert "top class 7" in dlac(
        "run", model, "--target", target, "--input", DIGITS / "seven.png", "--output-dir", "out"
    )
    assert "1 passed" in dlac("test", DIGITS, "--target", target)
    assert "PASS" in dlac("verify", model, "--target", target)


@pytest.mark.parametrize(
    "inputs", [["five é.npy", "two.npy"], ["b=two.npy", "a=five é.npy"], ["two.npy", "a=five é.npy"]]
)
def test_inputs_go_in_order_or_by_name(dlac, tmp_path, difference, inputs):
    dlac(*difference, "--input", inputs[0], "--input", inputs[1])
    assert read_tensor(tmp_path / "out/output_0.pb").tolist() == [[3, 3, 3, 3]]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.zeros([1, 4], np.int64), "element type"),
        (np.zeros([1, 5], np.float32), "f32[1,5]"),
        (np.zeros([1, 1, 4], np.float32), "f32[N,4]"),
    ],
)
def test_an_input_that_does_not_fit_is_refused(dlac, tmp_path, difference, data, words):
    np.save(tmp_path / "odd.npy", data)
    assert words in dlac(*difference, "--input", "two.npy", "--input", "odd.npy", status=2)
    assert not (tmp_path / "out").exists()


def test_a_missing_input_or_a_size_out_of_range_is_named(dlac, difference):
    assert "'b' f32[N,4]" in dlac(*difference, "--input", "two.npy", status=2)
    assert "outside the range 2..8" in dlac(*difference, "--input", "two.npy", "two.npy", "--dim", "N=2..8", status=2)


def test_kept_buffers_replay_on_the_simulator(dlac, tmp_path, difference):
    dlac(*difference, "--input", "five é.npy", "two.npy", "--keep", "out")
    dlac(
        "out/model.nvdla",
        "--input",
        "out/input_0.bin",
        "--input",
        "out/input_1.bin",
        "--output-prefix",
        "again",
        "--strict",
        program="nvdla-sim",
    )
    assert (tmp_path / "again0.bin").read_bytes() == (tmp_path / "out/output_0.bin").read_bytes()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_with_io_layout_the_output_has_the_layout_of_the_input_file(dlac, tmp_path, target, order):
    x = np.arange(-30, 30, dtype=np.float32).reshape(1, 3, 4, 5)
    save_model(tmp_path / "net.onnx", [helper.make_node("Relu", ["x"], ["y"])], {"x": x.shape}, {"y": x.shape})
    np.save(tmp_path / "x.npy", x.transpose(order).copy())
    dlac("run", "net.onnx", "--target", target, "--io-layout", "nhwc", "--input", "x.npy", "--output-dir", ".")
    assert np.array_equal(read_tensor(tmp_path / "output_0.pb"), np.maximum(x, 0).transpose(order))
