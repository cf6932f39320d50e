"""Random operators draw anew on each run, from their distribution, and the same on every target."""

import ctypes
import math
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import dlac, floats, ints, parse, save


def run(folder, model, *inputs, options=(), target="reference"):
    files = []
    for index, array in enumerate(inputs):
        np.save(path := folder / f"{index}.npy", array)
        files += ["--input", path]
    result = dlac("run", save(folder, model), "--target", target, "-o", folder / "out", *files, *options)
    assert result.returncode == 0, result.stderr
    paths = [folder / f"out/output_{index}.pb" for index in range(len(model.graph.output))]
    return [numpy_helper.to_array(onnx.load_tensor(str(path))) for path in paths]


def assert_follows(numbers, cdf):
    """Kolmogorov and Smirnov's test, at one chance in a thousand."""
    places = np.array([cdf(number) for number in np.sort(numbers.ravel().astype(np.float64))])
    assert np.abs(places - np.arange(places.size) / places.size).max() < 1.95 / math.sqrt(places.size)


def test_the_generator_gives_philoxs_published_first_block(tmp_path):
    (y,) = run(tmp_path, parse("() => (double[2] y) { y = RandomUniform<shape=[2], dtype=11>() }"))
    assert list(y * 2**53) == [0xE169C58D6627E8D5 >> 11, 0x9B00DBD8BC57AC4C >> 11]


def test_numbers_follow_their_distributions(tmp_path):
    graph = """(int32[20001] x) => (float[20001] a, double[20001] b, float[20001] c, float16[20001] d) {
        a = RandomNormal<shape=[20001], mean=3.0, scale=2.0>()
        b = RandomNormalLike<dtype=11>(x)
        c = RandomUniformLike<dtype=1, low=-1.0, high=3.0>(x)
        d = RandomUniform<shape=[20001], dtype=10>() }"""
    a, b, c, d = run(tmp_path, parse(graph), np.zeros(20001, np.int32))
    for normal in ((a - 3) / 2, b):
        assert_follows(normal, lambda z: math.erfc(-z / math.sqrt(2)) / 2)
        assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 0.03
    for uniform in ((c + 1) / 4, d):
        assert_follows(uniform, lambda u: u)
        assert 0 <= uniform.min() and uniform.max() < 1
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.03


def test_choices_follow_their_chances(tmp_path):
    graph = """(float[4,10000] p, float[2,4] logits) => (bool[4,10000] a, int32[2,10000] b) {
        a = Bernoulli<dtype=9>(p)
        b = Multinomial<sample_size=10000>(logits) }"""
    chances = np.float32([0, 0.2, 0.7, 1])
    logits = np.float32([[-np.inf, 1000, 1001, -np.inf], [0, 0, 0, 0]])
    a, b = run(tmp_path, parse(graph), np.repeat(chances[:, None], 10000, 1), logits)
    assert a.mean(1) == pytest.approx(chances, abs=0.02) and not a[0].any() and a[3].all()
    assert set(b[0]) == {1, 2} and b[0].mean() - 1 == pytest.approx(math.e / (1 + math.e), abs=0.02)
    assert np.bincount(b[1]) / 10000 == pytest.approx([0.25] * 4, abs=0.02)


@pytest.mark.parametrize("training", [False, True])
def test_dropout_drops_in_training_mode(tmp_path, training):
    graph = "(float[9000] x, bool t) => (float[9000] y, bool[9000] mask) { y, mask = Dropout<seed=1>(x, ratio, t) }"
    x = floats(9000)
    y, mask = run(tmp_path, parse(graph, ratio=np.float32(0.75)), x, np.bool_(training))
    assert mask.mean() == (pytest.approx(0.25, abs=0.02) if training else 1)
    np.testing.assert_array_equal(y, x * mask * (4 if training else 1))


# Two equal nodes, a loop of constants in a loop, a branch, and a function that is called twice.
EVERYWHERE = parse(
    """(float[N] x) => (float[N] a, float[N] b, float[3,3,2] c, float[N] d, float[2] e, float[2] f, int32[1,64] g) {
        a = RandomNormalLike(x)
        b = RandomNormalLike(x)
        c = Loop(three, yes) <body = outer (int64 i, bool go) => (bool on, float[3,2] rows) {
            on = Identity(go)
            rows = Loop(three, yes) <body = inner (int64 j, bool go2) => (bool on2, float[2] row) {
                on2 = Identity(go2)
                row = RandomUniform<shape=[2], seed=1.0>() }> }>
        top = ReduceMax<keepdims=0>(x)
        same = Equal(top, top)
        d = If(same) <then_branch = t () => (float[N] u) { u = RandomUniformLike(x) },
                      else_branch = o () => (float[N] v) { v = Neg(x) }>
        e = local.Noise()
        f = local.Noise()
        g = Multinomial<sample_size=64>(logits) }""",
    functions='<domain: "local", opset_import: ["" : 17]> Noise () => (y) { y = RandomNormal<shape=[2]>() }',
    three=ints(3)[0],
    yes=np.bool_(True),
    logits=floats(1, 5),
)


def test_no_draw_repeats_another_and_c_draws_the_references(tmp_path):
    options = ["--dim", "N=1..3000", "--seed", 2**64 - 1]
    first = run(tmp_path, EVERYWHERE, floats(9), options=options)
    other = run(tmp_path, EVERYWHERE, floats(9))
    numbers = np.concatenate([y.ravel() for y in first[:-1] + other[:-1]])
    assert len(set(numbers)) == numbers.size
    for got, expected in zip(run(tmp_path, EVERYWHERE, floats(9), options=options, target="c"), first, strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("target", [["--target", "c"], ["--fallback", "c"]])
def test_verify_draws_the_programs_numbers(tmp_path, target):
    graph = "(float[1,32,8,8] x) => (float[1,32,8,8] y) { n = RandomNormalLike(x) s = Add(x, n) y = Conv(s, w) }"
    result = dlac("verify", save(tmp_path, parse(graph, w=floats(32, 32, 1, 1))), *target, "--seed", 7)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_call_of_the_c_draws_anew_until_it_is_seeded(tmp_path):
    model = parse("() => (float[16] y) { n = RandomNormal<shape=[16]>() y = Neg(n) }")
    unseeded, seeded = (run(tmp_path, model, options=["--seed", seed])[0] for seed in (0, 5))
    assert dlac("compile", tmp_path / "model.onnx", "-t", "c", "--weights", "embed", "-o", tmp_path).returncode == 0
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "model.c", "-lm", "-o", "model.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "model.so"))
    leftovers = floats(1024)
    arena = ctypes.c_void_p(-(-leftovers.ctypes.data // 64) * 64)

    def call():
        y = np.zeros(16, np.float32)
        assert library.model_run(None, arena, None, (ctypes.c_void_p * 1)(y.ctypes.data)) == 0
        return list(y)

    runs = [call() for _ in range(3)]
    assert runs[0] == list(unseeded) and len(set(np.ravel(runs))) == 48
    library.model_seed(arena, ctypes.c_uint64(5))
    assert call() == list(seeded)
    library.model_seed(arena, ctypes.c_uint64(0))
    assert [call() for _ in range(3)] == runs


def test_a_seed_that_is_no_whole_number_is_refused(tmp_path):
    result = dlac("verify", save(tmp_path, EVERYWHERE), "--seed", "1.5")
    assert result.returncode == 2 and "--seed 1.5" in result.stderr
