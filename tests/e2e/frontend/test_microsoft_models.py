"""Models with ONNX Runtime's own operators: what its optimiser saves, what stays packed, and what is refused."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import test_microsoft_attention as attention
import test_microsoft_quantized as quantized
from onnx_models import DLAC, check, dlac, floats, parse, refusal, save
from runtime_nodes import Fixed, Node, compare, run_model, runtime


def optimised(folder, model, level):
    options = runtime.SessionOptions()
    options.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath, options.log_severity_level = str(folder / "saved.onnx"), 3
    runtime.InferenceSession(model.SerializeToString(), options)
    return (folder / "saved.onnx").read_bytes()


def residual_block():
    graph = """(float[1,16,6,6] x) => (float[1,16,6,6] y) {
        a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a) c = Conv<pads=[1,1,1,1]>(b, w) d = Add(c, x) y = Sigmoid(d) }"""
    return parse(graph, w=floats(16, 16, 3, 3) / 12)


def test_fused_convolutions_run_on_every_target(tmp_path):
    saved, x = optimised(tmp_path, residual_block(), "EXTENDED"), floats(1, 16, 6, 6)
    assert b"FusedConv" in saved
    check(tmp_path / "case", saved, ([x], run_model(saved, {"x": x})), targets=("reference", "c", "nvdla"))


def test_quantised_convolutions_saved_at_the_highest_level(tmp_path):
    graph = """(uint8[1,8,6,6] x) => (uint8[1,8,3,3] y) {
        a = QLinearConv<pads=[1,1,1,1]>(x, s, z, w, t, n, s, z) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a) }"""
    numbers = {"s": np.float32(0.1), "z": np.uint8(120), "t": np.float32(0.0031), "n": np.int8(0)}
    saved = optimised(tmp_path, parse(graph, w=np.int8(floats(8, 8, 3, 3) * 15), **numbers), "ALL")
    x = np.uint8(floats(1, 8, 6, 6) * 25 + 120)
    assert b"channels_last" in saved
    check(tmp_path / "case", saved, ([x], run_model(saved, {"x": x})), targets=("reference",))


@pytest.mark.parametrize("generate", [attention.group_query, quantized.n_bits, quantized.block_gather])
def test_language_models_compile_to_c(tmp_path, generate):
    compare(tmp_path, generate, draws=2, target="c")


def packed_product(op="MatMulNBits", **attributes):
    weights = np.arange(128, dtype=np.uint8).reshape(8, 2, 8)
    return Node(
        op, [floats(3, 32), Fixed(weights), Fixed(floats(16))], **{"K": 32, "N": 8, "block_size": 16} | attributes
    )


@pytest.mark.parametrize("node", [packed_product(), packed_product("MatMulBnb4", quant_type=1)])
def test_weights_stay_packed_through_the_common_passes(tmp_path, node):
    command = [Path(DLAC).with_name("dlac-opt"), save(tmp_path, node.model()), "--passes", "common"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "constant u4[" in text and "dequantize(" in text and "constant f32[8,32]" not in text


def test_half_floats_keep_their_type(tmp_path):
    node = Node(
        "SkipLayerNormalization", [np.float16(floats(*shape, seed=len(shape))) for shape in [(2, 3, 8), (3, 8), (8,)]]
    )
    check(tmp_path, node.model(), (node.feeds.values(), node.run()), targets=("reference",))


def group_query(**attributes):
    inputs = [floats(1, 2, 64), None, None, None, None, np.int32([1]), Fixed(np.int32(2))]
    return Node("GroupQueryAttention", inputs, 3, **{"num_heads": 2, "kv_num_heads": 1} | attributes)


@pytest.mark.parametrize("last_key", [-1, 2])
def test_length_outside_the_cache_stops_the_run(tmp_path, last_key):
    node = group_query()
    np.savez(tmp_path / "inputs.npz", **node.feeds | {"x5": np.int32([last_key])})
    options = ["--target", "reference", "--input", tmp_path / "inputs.npz", "--output-dir", tmp_path]
    result = dlac("run", save(tmp_path, node.model()), *options)
    assert result.returncode == 2 and "seqlens_k" in result.stderr


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (packed_product(bits=3), "must be 2, 4 or 8"),
        (packed_product(K=64), "call for 8 rows of 32"),
        (packed_product(weight_prepacked=1), "weight_prepacked is 1"),
        (packed_product("MatMulBnb4", quant_type=0, transB=0), "transB is 0"),
        (group_query(kv_num_heads=0), "kv_num_heads is 0"),
        (group_query(k_quant_type="PER_TENSOR"), "quantised cache"),
        (group_query(sliding_window_cache=1), "sliding_window_cache is 1"),
        (Node("FusedConv", [floats(1, 1, 2), floats(1, 1, 1)], activation="Swirl"), "'Swirl'"),
        (Node("FusedConv", [floats(1, 1, 2), floats(1, 1, 1)], activation="Clip"), "activation_params"),
        (Node("FusedMatMul", [floats(3, 3), floats(3)], transA=1), "drops transA"),
        (Node("Attention", [floats(2, 3, 4), floats(4, 12), None, np.int32([1, 2, 3])], num_heads=2), "the mask"),
        (Node("BeamSearch", [np.int32([[1]])]), "compile the decoder alone"),
    ],
)
def test_refusal_names_the_cause(tmp_path, node, words):
    assert words in refusal(tmp_path, node.model())
