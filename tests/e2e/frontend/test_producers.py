"""Where ONNX's text and ONNX Runtime disagree, the file's producer decides."""

import numpy as np
import pytest
from onnx_models import check, ints, parse, refusal

CORNERS = 'Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , scales)'
NARROW = 'MaxPool<kernel_shape=[1, 1], strides=[1, 5], auto_pad="SAME_UPPER">(x)'
UNPOOL = "MaxUnpool<kernel_shape=[1, 1]>(x, indices, shape)"


@pytest.mark.parametrize(
    ("node", "producer", "expected"),
    [
        (CORNERS, "pytorch", [[1, 5], [6, 10]]),
        (CORNERS, "backend-test", [[1, 11 / 3], [6, 26 / 3]]),
        (NARROW, "", [[3], [8]]),
        (NARROW, "tf2onnx", [[1], [6]]),
        (UNPOOL, "pytorch", [[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 0, 0]]),
        (UNPOOL, "backend-test", [[1, 2, 3, 4, 5, 0], [6, 7, 8, 9, 10, 0]]),
    ],
)
def test_the_producer_decides(tmp_path, node, producer, expected):
    indices = np.arange(10).reshape(1, 1, 2, 5)
    constants = {"scales": np.float32([1, 1, 1, 0.5]), "indices": indices, "shape": ints(1, 1, 2, 6)}
    model = parse(f"(float[1,1,2,5] x) => (float[1,1,2,W] y) {{ y = {node} }}", **constants)
    model.producer_name = producer
    check(tmp_path, model, ([np.float32(indices + 1)], [np.float32([[expected]])]), targets=["reference"])


def test_a_window_that_steps_over_its_image_gives_the_lowest_finite_number(tmp_path):
    node = "MaxPool<kernel_shape=[2], dilations=[3], pads=[1, 1]>(x)"
    model = parse(f"(float[1,1,2] x) => (float[1,1,1] y) {{ y = {node} }}")
    lowest = np.float32([[[np.finfo(np.float32).min]]])
    check(tmp_path, model, ([np.float32([[[1, 2]]])], [lowest]), targets=["reference"])


def test_scores_that_releases_of_onnx_disagree_on_are_refused(tmp_path):
    node = "Attention<softcap=2.0, is_causal=1, qk_matmul_output_mode=2>(x, x, x)"
    model = parse(f"(float[1,1,2,2] x) => (float[1,1,2,2] scores) {{ y, k, v, scores = {node} }}")
    model.producer_name, model.opset_import[0].version = "backend-test", 23
    assert "releases of ONNX disagree" in refusal(tmp_path, model)
