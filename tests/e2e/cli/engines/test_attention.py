"""Attention with masks, and the norms around it, in int8 on nv_small."""

import numpy as np
import pytest
from cases import SMALL, calibrate, noise, outputs, save
from onnx.helper import make_node

TOKENS = 10
# Query 3 sees no key at all.
SEEN = (noise(2, 1, TOKENS, TOKENS) > -0.4) & (np.arange(TOKENS) != 3)[:, None]
CAUSAL = np.tril(np.ones((TOKENS, TOKENS), bool))
LOWEST = np.finfo(np.float32).min


def error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def added(far):
    mask = np.float32(np.where(SEEN, 0, far))
    return [make_node("Add", ["m", "logits"], ["masked"])], {"m": mask}, {}, lambda x: x + mask


def from_flags(far):
    nodes = [
        make_node("Sub", ["one", "m"], ["hidden"]),
        make_node("Mul", ["hidden", "far"], ["mask"]),
        make_node("Add", ["logits", "mask"], ["masked"]),
    ]
    return nodes, {"m": np.float32(SEEN)}, {"one": np.float32(1), "far": np.float32(far)}, added(far)[3]


def chosen(far):
    nodes = [make_node("Where", ["m", "logits", "far"], ["masked"])]
    return nodes, {"m": SEEN}, {"far": np.float32(far)}, lambda x: np.where(SEEN, x, far)


def filled_where_zero(far):
    nodes = [make_node("Equal", ["m", "zero"], ["hidden"]), make_node("Where", ["hidden", "far", "logits"], ["masked"])]
    return nodes, {"m": np.float32(SEEN)}, {"zero": np.float32(0), "far": np.float32(far)}, chosen(far)[3]


def causal(far):
    return chosen(far)[0], {}, {"m": CAUSAL, "far": np.float32(far)}, lambda x: np.where(CAUSAL, x, far)


def attention_error(dlac, folder, keys, nodes, inputs, constants, mask):
    q, v = noise(2, 3, TOKENS, 8, deviation=0.5), noise(2, 3, TOKENS, 4)
    before = [make_node("MatMul", ["q", "k"], ["logits"])]
    after = [make_node("Softmax", ["masked"], ["scores"]), make_node("MatMul", ["scores", "v"], ["y"])]
    save(folder, before + nodes + after, {"q": q, "k": keys, "v": v, **inputs}, constants, ["y"])
    calibrate(dlac)
    dlac("verify", "model.onnx", "--input", "samples/0.npz", *SMALL)
    return error(outputs(dlac, folder, "got", *SMALL)[0], softmax(mask(q @ keys)) @ v)


@pytest.mark.parametrize(
    ("form", "far"),
    [
        (added, -1e4),
        (added, LOWEST),
        (from_flags, LOWEST),
        (chosen, -1e4),
        (filled_where_zero, -1e9),
        (causal, -np.inf),
    ],
)
def test_a_mask_hides_wide_logits(dlac, tmp_path, form, far):
    assert attention_error(dlac, tmp_path, noise(2, 3, 8, TOKENS) + 5, *form(far)) < 0.04


def test_a_bias_meets_its_own_head_when_the_batch_shares_the_keys(dlac, tmp_path):
    bias = noise(3, TOKENS, TOKENS, deviation=2)
    nodes = [make_node("Add", ["logits", "bias"], ["masked"])]
    assert attention_error(dlac, tmp_path, noise(1, 3, 8, TOKENS) + 5, nodes, {}, {"bias": bias}, bias.__add__) < 0.04


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


@pytest.mark.parametrize("shape", [(1, 16, 8, 8), (1, 1, 8, 8), (2, 3, 37)])
def test_instance_norm_takes_an_input_that_is_centred_already(dlac, tmp_path, shape):
    x = noise(*shape)
    x.flat[:2] = -1.73, 1.76
    constants = {"scale": np.ones(shape[1], np.float32), "bias": np.zeros(shape[1], np.float32)}
    save(tmp_path, [make_node("InstanceNormalization", ["x", "scale", "bias"], ["y"])], {"x": x}, constants, ["y"])
    calibrate(dlac)
    assert error(outputs(dlac, tmp_path, "got", *SMALL)[0], normalized(x, tuple(range(2, x.ndim)))) < 0.02


def test_a_quantised_norm_needs_no_fusion_with_its_scale_and_bias(dlac, tmp_path):
    x, scale, bias = noise(1, 4, 6, 6), 1 + noise(4, deviation=0.1), noise(4, deviation=0.2)
    nodes = [
        make_node("QuantizeLinear", ["x", "step", "zero"], ["stored"]),
        make_node("DequantizeLinear", ["stored", "step", "zero"], ["rounded"]),
        make_node("InstanceNormalization", ["rounded", "scale", "bias"], ["norm"]),
        make_node("QuantizeLinear", ["norm", "step", "zero"], ["result"]),
        make_node("DequantizeLinear", ["result", "step", "zero"], ["y"]),
    ]
    constants = {"step": np.float32(0.02), "zero": np.int8(0), "scale": scale, "bias": bias}
    save(tmp_path, nodes, {"x": x}, constants, ["y"])
    expected = normalized(x, (2, 3)) * scale[:, None, None] + bias[:, None, None]
    assert error(outputs(dlac, tmp_path, "got", "--config", "nv_small", "-O0")[0], expected) < 0.025
