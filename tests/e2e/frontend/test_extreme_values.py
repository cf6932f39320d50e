"""Operators on values at the ends of their types. Expected values follow ONNX's definitions."""

import numpy as np
import pytest
from onnx_models import check, floats, parse


@pytest.mark.parametrize(
    ("opset", "name", "dtype"), [(9, "float", np.float32), (13, "double", np.float64), (13, "float16", np.float16)]
)
def test_a_missing_bound_of_clip_stops_an_infinity(tmp_path, opset, name, dtype):
    model = parse(f"({name}[3] x) => ({name}[3] y) {{ c = Clip(x) y = Div(c, most) }}", opset, most=np.finfo(dtype).max)
    check(tmp_path, model, ([dtype([np.inf, -np.inf, 0])], [dtype([1, -1, 0])]))


def test_a_missing_bound_of_clip_holds_beside_one_that_is_an_input(tmp_path):
    graph = "(float[3] x, float low) => (float[3] y) { c = Clip(x, low) y = Mul(c, mask) }"
    x, mask = np.float32([np.inf, -np.inf, 3]), np.float32([0, 1, 1])
    check(tmp_path, parse(graph, mask=mask), ([x, np.float32(2)], [np.float32([0, 2, 3])]))


def test_batch_normalization_takes_a_large_mean_off_first(tmp_path):
    scale, bias, mean, variance = np.float32([[0.7, 1.3], [0.1, -0.2], [1e6, 2], [1.1, 0.9]])
    graph = "(float[8,2] x) => (float[8,2] y) { y = BatchNormalization(x, scale, bias, mean, variance) }"
    x = floats(8, 2) + mean
    y = (x - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + bias
    check(tmp_path, parse(graph, scale=scale, bias=bias, mean=mean, variance=variance), ([x], [y]))


def test_max_pool_keeps_a_window_of_nan(tmp_path):
    model = parse("(float[1,1,6] x) => (float[1,1,3] y) { y = MaxPool<kernel_shape=[2], strides=[2]>(x) }")
    x, y = np.float32([[[np.nan, np.nan, np.nan, 1, 2, 3]]]), np.float32([[[np.nan, 1, 3]]])
    check(tmp_path, model, ([x], [y]))
