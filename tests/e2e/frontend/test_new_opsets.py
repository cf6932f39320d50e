"""What opsets newer than Debian's conformance suite changed. Expected values come from NumPy."""

import numpy as np
import pytest
from onnx_models import check, dlac, floats, ints, parse, refusal, save


def warnings(folder, model):
    result = dlac("compile", save(folder, model), "--target", "c", "-o", folder / "out")
    assert result.returncode == 0, result.stderr
    return result.stderr


@pytest.mark.parametrize(("left", "right", "causal"), [(1, 0, 0), (2, 1, 0), (-1, 1, 0), (1, -1, 0), (1, 2, 1)])
def test_attention_sees_only_its_window(tmp_path, left, right, causal):
    model = parse(
        f"""(float[1,2,4,3] q, float[1,2,6,3] k, float[1,2,6,3] v) => (float[1,2,4,3] y) {{
          y = Attention<left_window_size={left}, right_window_size={right}, is_causal={causal}>(q, k, v) }}""",
        opset=25,
    )
    q, k, v = floats(1, 2, 4, 3), floats(1, 2, 6, 3), floats(1, 2, 6, 3, seed=1)
    ahead = np.arange(6) - np.arange(4)[:, None]
    visible = ((left < 0) | (-ahead <= left)) & ((right < 0) | (ahead <= right)) & ((not causal) | (ahead <= 0))
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(3)) * visible
    check(tmp_path, model, ([q, k, v], [np.float32(weights / weights.sum(-1, keepdims=True) @ v)]))


@pytest.mark.parametrize(("opset", "attributes", "alpha"), [(17, "", 25 / 46), (29, "", 0.54), (29, "alpha=0.5,", 0.5)])
def test_the_hamming_window_has_the_coefficients_of_its_opset(tmp_path, opset, attributes, alpha):
    model = parse(
        f"(float[8] x) => (float[8] y) {{ w = HammingWindow<{attributes} periodic=1>(n) y = Mul(x, w) }}", opset, n=8
    )
    x, beta = floats(8), 21 / 46 if opset == 17 else 0.46
    check(tmp_path, model, ([x], [np.float32(x * (alpha - beta * np.cos(np.arange(8) * np.pi / 4)))]))


def test_mean_variance_normalization_takes_an_epsilon(tmp_path):
    model = parse("(float[2,5] x) => (float[2,5] y) { y = MeanVarianceNormalization<axes=[1], epsilon=0.5>(x) }", 29)
    x = floats(2, 5)
    check(tmp_path, model, ([x], [(x - x.mean(1, keepdims=True)) / (x.std(1, keepdims=True) + np.float32(0.5))]))


def test_space_to_depth_can_put_channels_first(tmp_path):
    model = parse('(float[1,3,4,2] x) => (float[1,12,2,1] y) { y = SpaceToDepth<blocksize=2, mode="CRD">(x) }', 28)
    x = floats(1, 3, 4, 2)
    check(tmp_path, model, ([x], [x.reshape(1, 3, 2, 2, 1, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 12, 2, 1)]))


@pytest.mark.parametrize(("a_shape", "c_shape"), [((3,), (4,)), ((2, 3, 5), (4,)), ((2, 3, 5), (2, 1, 4))])
def test_gemm_takes_a_vector_or_a_batch(tmp_path, a_shape, c_shape):
    a, b, c = floats(*a_shape), floats(3, 4), floats(*c_shape)
    y = (a.swapaxes(-1, -2) if a.ndim > 1 else a) @ b + c
    graph = f"(float{list(a.shape)} a) => (float{list(y.shape)} y) {{ y = Gemm<transA=1>(a, b, c) }}"
    check(tmp_path, parse(graph, 29, b=b, c=c), ([a], [y]))


def test_gemm_does_not_round_its_factors_to_integers(tmp_path):
    model = parse("(int32[2,2] a) => (int32[2,2] y) { y = Gemm<alpha=0.5>(a, a) }")
    assert "alpha is 0.5, but must be whole" in refusal(tmp_path, model)


@pytest.mark.parametrize(("op", "compute"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
@pytest.mark.parametrize("scale", [1e-10, 1e-5, 0.3])
def test_functions_near_zero_keep_their_digits(tmp_path, op, compute, scale):
    model = parse(f"(float[5] x) => (float[5] y) {{ t = {op}(x) y = Div(t, x) }}", 29)
    x = np.float32([-3, -1, 0.5, 2, 30]) * np.float32(scale)
    check(tmp_path, model, ([x], [compute(x) / x]))


def test_a_gated_unit_activates_its_first_input(tmp_path):
    model = parse("(float[6] a, float[6] b) => (float[6] y) { y = SwiGLU<alpha=2.0>(a, b) }", 28)
    a, b = floats(6), floats(6, seed=1)
    check(tmp_path, model, ([a, b], [a / (1 + np.exp(-2 * a)) * b]))


def test_a_crop_may_reach_into_the_padding_of_the_other_end(tmp_path):
    model = parse("(float[3] x) => (float[2] y) { y = Pad(x, pads, fill) }", pads=ints(-4, 3), fill=np.float32(7))
    check(tmp_path, model, ([floats(3)], [np.float32([7, 7])]))


@pytest.mark.parametrize("opset", [9, 17, 29])
def test_an_unknown_attribute_is_refused(tmp_path, opset):
    model = parse("(float[1,1,4] x) => (float[1,1,3] y) { y = MaxPool<kernel_shape=[2], stride=[2]>(x) }", opset)
    assert "MaxPool 'y': the attribute 'stride' is unknown" in refusal(tmp_path, model)


def test_an_attribute_that_stands_twice_is_refused(tmp_path):
    model = parse("(float[4] x) => (float[4] y) { y = Elu<alpha=1.0, alpha=2.0>(x) }")
    assert "Elu 'y': the attribute 'alpha' stands twice" in refusal(tmp_path, model)


def test_an_initializer_that_stands_twice_is_refused_if_the_two_differ(tmp_path):
    model = parse("(float[4] x) => (float[4] y) { y = Add(x, w) }", w=floats(4))
    model.graph.initializer.append(model.graph.initializer[0])
    assert warnings(tmp_path, model) == ""
    model.graph.initializer[1].raw_data = bytes(16)
    (tmp_path / "other").mkdir()
    assert "the initializer 'w' stands twice" in refusal(tmp_path / "other", model)


def test_a_function_takes_only_its_own_attributes(tmp_path):
    function = '<domain: "local", opset_import: ["" : 17]> f<slope>(a) => (b) { b = Elu<alpha: float = @slope>(a) }'
    model = parse("(float[4] x) => (float[4] y) { y = local.f<slop=2.0>(x) }", functions=function)
    assert "the attribute 'slop' is not one of its function's" in refusal(tmp_path, model)


def test_legacy_attributes_that_mean_nothing_still_load(tmp_path):
    model = parse(
        """(float[4] x) => (float[4] y) {
          a = Relu<consumed_inputs=[0], __scope="block1">(x) y = Dropout<is_test=1, ratio=0.5>(a) }""",
        opset=1,
    )
    check(tmp_path, model, ([floats(4)], [floats(4).clip(0)]), targets=["reference"])


def test_attributes_without_effect_get_none(tmp_path):
    model = parse(
        """(float[1,4] x) => (float[1,8] y) {
          y = Resize<keep_aspect_ratio_policy="stretch", cubic_coeff_a=-0.75>(x, , scales) }""",
        18,
        scales=np.float32([1, 2]),
    )
    assert warnings(tmp_path, model) == ""


def test_an_opset_of_the_future_is_refused(tmp_path):
    assert "opset 99 is newer than" in refusal(tmp_path, parse("(float[2] x) => (float[2] y) { y = Neg(x) }", 99))
