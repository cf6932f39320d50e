import numpy as np
import pytest
from backend_agreement import node_tests, outcomes
from models import DIGITS_MODEL, SEVEN
from onnx import helper, load

import dlac.backend

RUNNER_FAULTS = {
    # It takes the len() of each tensor in a sequence, and this one holds a scalar.
    "test_loop16_seq_none",
    # That of onnx 1.12 passes and expects uint16 arrays for bfloat16.
    "test_cast_BFLOAT16_to_FLOAT",
    "test_cast_FLOAT_to_BFLOAT16",
}


@pytest.mark.parametrize(("target", "stride"), [("reference", 3), ("c", 200)])
def test_onnxs_runner_agrees_with_dlac_test(target, stride):
    tests = node_tests()[::stride]
    if not tests:
        pytest.skip("this release of onnx has no folders of node tests")
    results = outcomes(tests, target)
    assert {name: pair for name, pair in results.items() if pair[0] != pair[1] and name not in RUNNER_FAULTS} == {}
    assert list(results.values()).count(("PASS", "PASS")) >= 0.8 * len(results)


def test_the_nvdla_device_runs_a_model_and_names_its_outputs():
    outputs = dlac.backend.run_model(load(str(DIGITS_MODEL)), SEVEN, "NVDLA")
    assert outputs["probabilities"].argmax() == 7
    assert not dlac.backend.supports_device("CUDA:0")


def test_a_node_runs_alone():
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    (y,) = dlac.backend.run_node(node, [np.float32([1, 5]), np.float32(3)], opset_version=13, target="reference")
    assert y.tolist() == [1, 3]
