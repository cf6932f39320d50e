"""Random graphs beside ONNX Runtime, in float and as its quantiser exports them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from make_cases import OPSETS, grow, write_case
from random_graph import RandomGraph

EXPORT = Path(__file__).parents[2] / "benchmarks/int8_exports.py"


def passes(folder, *options):
    run = subprocess.run([os.environ["DLAC"], "test", folder, "--jobs", "1", *options], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.fixture(scope="module")
def graphs():
    return [grow(seed, OPSETS[seed % len(OPSETS)]) for seed in range(100)]


@pytest.mark.parametrize("target", ["reference", "nvdla"])
def test_each_graph_alone(graphs, target, tmp_path):
    for graph in graphs:
        write_case([graph], tmp_path / f"seed_{graph.seed}")
    passes(tmp_path, "--target", target)


def test_graphs_side_by_side_in_c(graphs, tmp_path):
    write_case([graph for graph in graphs if graph.opset == OPSETS[-1]], tmp_path / "together")
    passes(tmp_path, "--target", "c")


@pytest.mark.parametrize("options", [["--target", "reference"], ["--target", "c"], ["--config", "nv_small"]])
def test_each_form_of_quantised_model(options, tmp_path):
    graph = RandomGraph(0, 17)
    x = graph.add_input([1, 8, 10, 10])
    y = graph.add("Relu", graph.add("Conv", x, graph.normal([8, 8, 3, 3], 0.2), graph.normal([8]), pads=[1] * 4))
    y = graph.add("MaxPool", graph.add("Add", x, y), kernel_shape=[2, 2], strides=[2, 2])
    graph.add("Conv", y, graph.normal([8, 1, 3, 3], 0.3), group=8)
    write_case([graph], tmp_path / "float")
    subprocess.run([sys.executable, "-B", EXPORT, tmp_path / "int8", tmp_path / "float"], check=True)
    assert len(list((tmp_path / "int8").iterdir())) == 4
    passes(tmp_path / "int8", *options)
