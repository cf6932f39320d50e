"""What ONNX Runtime saves at the level "all", with channels in blocks whose width the file does not state."""

import platform

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import check, floats, parse, refusal
from runtime_nodes import run_model
from test_microsoft_models import optimised, residual_block

needs_blocks = pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs may have no blocked layout")
HALVED = "kernel_shape=[3,3], strides=[2,2], ceil_mode=1"
# Each goes from a, of [1,32,10,10], to b, of 32 channels.
MIDDLES = [
    "c = Conv<pads=[1,1,1,1], group=2>(a, grouped) d = Add(c, a) b = Relu(d)",
    "c = Conv<group=32, dilations=[2,1]>(a, depthwise) d = Sigmoid(c) b = Mul(c, d)",
    "c = GlobalAveragePool(a) d = GlobalMaxPool(a) e = Add(c, d) b = Add(a, e)",
    f"c = MaxPool<{HALVED}>(a) d = AveragePool<{HALVED}>(a) b = Add(c, d)",
    f"b = AveragePool<{HALVED}, count_include_pad=1>(a)",
    f"b = AveragePool<{HALVED}, count_include_pad=1, pads=[1,1,1,1]>(a)",
    "c = Conv(a, narrow) d = Tanh(c) e = Concat<axis=1>(c, d) b = BatchNormalization<epsilon=0.1>(e, v, v, v, v)",
    'b = Resize<mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor">(a, roi, scales)',
    'b = Resize<mode="linear", coordinate_transformation_mode="half_pixel">(a, roi, scales)',
    'b = Resize<mode="linear", coordinate_transformation_mode="align_corners">(a, roi, scales)',
    "c = Transpose<perm=[0,3,1,2]>(last) d = Conv(c, padded) b = Add(a, d)",
]


@needs_blocks
@pytest.mark.parametrize("middle", MIDDLES)
def test_padded_head_shows_the_width(tmp_path, middle):
    shapes = {"stem": (32, 3, 3, 3), "grouped": (32, 16, 3, 3), "depthwise": (32, 1, 3, 3), "narrow": (16, 32, 1, 1)}
    shapes |= {"padded": (32, 20, 1, 1), "head": (15, 32, 1, 1)}
    constants = {name: floats(*shape) / 6 for name, shape in shapes.items()}
    constants |= {"v": abs(floats(32)), "roi": np.float32([]), "scales": np.float32([1, 1, 2, 3])}
    graph = f"""(float[1,3,12,12] x, float[1,10,10,20] last) => (float[1,H,W,15] y) {{
        a = Conv(x, stem, v) {middle} z = Conv(b, head) y = Transpose<perm=[0,2,3,1]>(z) }}"""
    model, feeds = parse(graph, **constants), {"x": floats(1, 3, 12, 12), "last": floats(1, 10, 10, 20)}
    saved = optimised(tmp_path, model, "ALL")
    assert b"ReorderOutput" in saved
    targets = ("reference", "nvdla") if middle is MIDDLES[0] else ("reference",)
    check(tmp_path / "case", saved, (feeds.values(), run_model(saved, feeds)), targets=targets)


@needs_blocks
def test_model_that_fits_both_widths_is_refused(tmp_path):
    message = refusal(tmp_path, optimised(tmp_path, residual_block(), "ALL"))
    assert "8 or 16" in message and "ORT_ENABLE_EXTENDED" in message


def by_hand(width, filters, middle=None):
    """One convolution as a CPU of either width saves it, and its original."""
    weights = floats(filters, 32, 3, 3) / 16
    padded = np.pad(weights, [(0, -filters % width), (0, 0), (0, 0), (0, 0)])
    blocks = padded.reshape(-1, width, 32 // width, width, 9).transpose(0, 2, 4, 3, 1).reshape(padded.shape)
    original = parse(f"(float[1,32,4,4] x) => (float[1,{filters},2,2] y) {{ y = Conv(x, w) }}", w=weights)
    model, domain = onnx.ModelProto(), "com.microsoft.nchwc"
    model.CopyFrom(original)
    model.opset_import.append(helper.make_opsetid(domain, 1))
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(blocks, "w"))
    del model.graph.node[:]
    model.graph.node.extend(
        [
            helper.make_node("ReorderInput", ["x"], ["a"], domain=domain),
            helper.make_node("Conv", ["a", "w"], ["b"], domain=domain),
            helper.make_node(middle or "Relu", ["b"], ["c"]),
            helper.make_node("ReorderOutput", ["c" if middle else "b"], ["y"], domain=domain, channels=filters),
        ]
    )
    return model, original


@pytest.mark.parametrize("width", [8, 16])
@pytest.mark.parametrize("filters", [8, 21, 31])
def test_either_width_is_found(tmp_path, width, filters):
    (model, original), x = by_hand(width, filters), floats(1, 32, 4, 4)
    check(tmp_path, model, ([x], run_model(original.SerializeToString(), {"x": x})), targets=("reference",))


def test_node_that_would_see_the_blocks_is_refused(tmp_path):
    assert "lies in blocks" in refusal(tmp_path, by_hand(8, 8, "Softmax")[0])
