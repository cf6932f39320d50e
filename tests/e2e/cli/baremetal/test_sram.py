"""--sram through the commands, with the generated C driving the simulator's registers."""

import re

import numpy as np
import onnx
import pytest
from boards import build, run
from mixed_models import save_with_softmax
from onnx import TensorProto, helper, numpy_helper

SYSTEM = ("--config", "nv_large", "--runtime", "baremetal", "--calibration", "table.json", "--bandwidth", "1")


@pytest.fixture
def chain(dlac, tmp_path):
    """Three convolutions, with 30 KiB between each two."""
    random = np.random.default_rng(1)
    shapes = {"a": (64, 8, 1, 1), "b": (64, 2, 3, 3), "y": (8, 64, 1, 1)}
    weights = [numpy_helper.from_array(random.standard_normal(s, np.float32) / 4, f"w{n}") for n, s in shapes.items()]
    nodes = [
        helper.make_node("Conv", ["x", "wa"], ["a"], "expand"),
        helper.make_node("Conv", ["a", "wb"], ["b"], "filter", group=32, pads=[1] * 4),
        helper.make_node("Conv", ["b", "wy"], ["y"], "project"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8, 40, 12]) for name in "xy")
    graph = helper.make_graph(nodes, "test", [x], [y], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(tmp_path / "model.onnx"))
    np.save(tmp_path / "x.npy", random.standard_normal((1, 8, 40, 12), np.float32))
    dlac("calibrate", "model.onnx", "--data", ".", "-o", "table.json")


@pytest.mark.usefixtures("chain")
def test_a_cascade_gives_the_same_bytes_when_run_and_when_exported(dlac, tmp_path):
    for size in "0", "32k":
        dlac("run", "model.onnx", *SYSTEM, "--sram", size, "--input", "x.npy", "--keep", size, "--output-dir", size)
    expected = (tmp_path / "0/output_0.bin").read_bytes()
    assert (tmp_path / "32k/output_0.bin").read_bytes() == expected
    assert 0 < int(re.search(r"MODEL_SRAM_BYTES (\d+)", (tmp_path / "32k/model.h").read_text())[1]) <= 32768

    assert "warning" not in dlac("export", "32k/model.nvdla", "--format", "baremetal", "--main", "-o", "exported")
    run(build(tmp_path / "exported"), "--input", "32k/input_0.bin", "--output-prefix", "y")
    assert (tmp_path / "y0.bin").read_bytes() == expected
    dlac("export", "32k/model.nvdla", "--format", "cfg", "-o", "trace")
    dlac("--play", "trace/model.cfg", "--config", "nv_large", "--strict", program="nvdla-sim")


@pytest.mark.usefixtures("chain")
def test_bench_verify_and_report_follow_a_cascade(dlac, tmp_path):
    options = ("model.onnx", *SYSTEM, "--sram", "32k")
    printed = dlac("bench", *options, "--print-after", "nvdla-schedule")
    assert "= slide(sram" in printed
    assert re.search(r"activation pool: 0 bytes\nSRAM: \d+ of 32768 bytes", printed)
    assert "filter" in dlac("verify", *options, "--input", "x.npy")
    dlac("report", *options, "-o", "report.html")
    assert "filter" in (tmp_path / "report.html").read_text()


def test_the_parts_of_a_fallback_use_it(dlac, tmp_path):
    save_with_softmax(tmp_path)
    model = onnx.load(str(tmp_path / "model.onnx"))
    model.graph.node[-1].output[0] = "d"
    model.graph.node.append(helper.make_node("MatMul", ["d", "w"], ["y"]))
    onnx.save(model, str(tmp_path / "model.onnx"))
    for size in "0", "64k":
        options = ("--runtime", "baremetal", "--fallback", "c", "--sram", size)
        dlac("run", "model.onnx", *options, "--input", "x.npy", "--output-dir", size)
        dlac("compile", "model.onnx", *options, "-o", size)
        assert ("dlac_board_sram" in (tmp_path / size / "model_device.c").read_text()) == (size != "0")
    assert (tmp_path / "64k/output_0.pb").read_bytes() == (tmp_path / "0/output_0.pb").read_bytes()
