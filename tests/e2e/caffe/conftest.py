import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


def pytest_addoption(parser):
    parser.addoption("--programs", type=lambda path: Path(path).resolve(), help="the folder that holds dlac")
    parser.addoption("--caffe", help="a program of PROTOTXT CAFFEMODEL INPUTS.npz OUTPUTS.npz that runs Caffe itself")


@pytest.fixture
def dlac(request, tmp_path):
    """Runs a program in the test's folder, checks its exit status, and returns all that it printed."""

    def call(*arguments, status=0, program="dlac"):
        command = [request.config.getoption("programs") / program, *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="backslashreplace")
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr

    return call


@pytest.fixture
def run(dlac, tmp_path):
    """Gives a model's outputs by name."""

    def outputs(model, inputs, *flags, target="reference"):
        np.savez(tmp_path / "inputs.npz", **inputs)
        dlac("run", model, "--target", target, "--threads", 1, "--output-dir", "out", *flags, "--input", "inputs.npz")
        count = len(list((tmp_path / "out").glob("output_*.pb")))
        tensors = [onnx.load_tensor(tmp_path / f"out/output_{index}.pb") for index in range(count)]
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}

    return outputs
