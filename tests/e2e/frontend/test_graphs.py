"""Structure that ONNX's own tests do not reach: order, functions, symbolic sizes, control flow."""

import numpy as np
import onnx
import pytest
from onnx_models import check, dlac, floats, ints, parse, refusal, save


def over_sizes(folder, model, compute, *shapes, dims):
    """Checks one program, compiled for ranges of sizes, on an input of each shape."""
    data_sets = [([x], compute(x)) for x in (floats(*shape) for shape in shapes)]
    check(folder, model, *data_sets, options=[word for dim in dims for word in ("--dim", dim)])


def test_nodes_may_come_in_any_order(tmp_path):
    x = floats(3)
    check(tmp_path, parse("(float[3] x) => (float[3] y) { y = Add(a, b) b = Abs(a) a = Neg(x) }"), ([x], [abs(x) - x]))


def test_an_input_with_an_initializer_is_a_constant(tmp_path):
    x, w = floats(3), floats(3, seed=1)
    check(tmp_path, parse("(float[3] w, float[3] x) => (float[3] y) { y = Sub(x, w) }", w=w), ([x], [x - w]))


def test_a_sparse_initializer_is_made_dense(tmp_path):
    model = parse("(float[2,2] x) => (float[2,2] y) { y = Add(x, w) }")
    values = onnx.numpy_helper.from_array(np.float32([5, 7]), "w")
    indices = onnx.numpy_helper.from_array(ints([0, 1], [1, 0]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2, 2]))
    x = floats(2, 2)
    check(tmp_path, model, ([x], [x + np.float32([[0, 5], [7, 0]])]))


def test_functions_pass_attributes_down(tmp_path):
    functions = """
      <domain: "local", opset_import: ["" : 17, "local" : 1]>
      Outer <slope> (a) => (b) { t = local.Inner<k: float = @slope>(a) b = local.Inner(t) }
      <domain: "local", opset_import: ["" : 17]>
      Inner <k> (a) => (t) { t = LeakyRelu<alpha: float = @k>(a) }"""
    model = parse("(float[8] x) => (float[8] y) { y = local.Outer<slope=0.5>(x) }", functions=functions)
    x = floats(8)
    check(tmp_path, model, ([x], [np.where(x < 0, x * np.float32(0.005), x)]))


def test_half_precision_is_rounded_only_at_casts(tmp_path):
    graph = """(float16[1] x, float[1] z) => (float16[1] y, float[1] r) {
      big = Mul(x, x) y = Div(big, x) half = Cast<to=10>(z) r = Cast<to=1>(half) }"""
    x = np.float16([1000])
    check(tmp_path, parse(graph), ([x, np.float32([2049])], [x, np.float32([2048])]), options=["--tolerance", "0"])


def test_a_constant_option_decides_a_shape(tmp_path):
    np.save(tmp_path / "s.npy", ints(2, -1))
    model = save(tmp_path, parse("(float[6] x, int64[2] s) => (float[2,3] y) { y = Reshape(x, s) }"))
    result = dlac("compile", model, "--target", "c", "-o", tmp_path, "--constant", f"s={tmp_path}/s.npy")
    assert result.returncode == 0, result.stderr


def test_each_data_set_may_decide_another_shape(tmp_path):
    x = floats(6)
    model = parse("(float[6] x, int64[2] s) => (float[A,B] y) { y = Reshape(x, s) }")
    check(tmp_path, model, ([x, ints(2, 3)], [x.reshape(2, 3)]), ([x, ints(-1, 2)], [x.reshape(3, 2)]))


def test_shape_arithmetic_stays_symbolic(tmp_path):
    graph = """(float[N,L,4] x) => (float[N,M] y, int64[L] positions) {
      shape = Shape(x)
      n = Gather(shape, first) length = Gather(shape, second)
      real = Cast<to=1>(length) scaled = Mul(real, half) floored = Floor(scaled) kept = Cast<to=7>(floored)
      front = Slice(x, first, kept, second)
      open = Equal(n, rest) batch = Where(open, second, n)
      target = Concat<axis=0>(batch, rest)
      y = Reshape(front, target)
      limit = Squeeze(length) positions = Range(zero, limit, one) }"""
    constants = {"first": ints(0), "second": ints(1), "rest": ints(-1), "zero": np.int64(0), "one": np.int64(1)}
    model = parse(graph, half=np.float32(0.5), **constants)

    def compute(x):
        return [x[:, : x.shape[1] // 2].reshape(len(x), -1), np.arange(x.shape[1])]

    over_sizes(tmp_path, model, compute, (1, 2, 4), (3, 7, 4), dims=["N=1..3", "L=2..9"])


def test_same_padding_stacks_at_symbolic_sizes(tmp_path):
    layer = 'x{1} = MaxPool<kernel_shape=[3], strides=[2], auto_pad="SAME_UPPER">(x{0})'
    layers = " ".join(layer.format(index, index + 1) for index in range(6))
    model = parse(f"(float[1,2,W] x0) => (float[1,2,V] x6) {{ {layers} }}")

    def compute(x):
        for _ in range(6):
            x = np.pad(x, [(0, 0), (0, 0), (x.shape[2] % 2, 1)], constant_values=-np.inf)
            x = np.maximum(np.maximum(x[..., :-2:2], x[..., 1:-1:2]), x[..., 2::2])
        return [x]

    over_sizes(tmp_path, model, compute, (1, 2, 1), (1, 2, 150), (1, 2, 299), dims=["W=1..300"])


def test_a_dimension_may_be_called_count(tmp_path):
    model = parse("(float[count,n] x) => (float[count,n] y) { y = Neg(x) }")
    over_sizes(tmp_path, model, lambda x: [-x], (2, 3), dims=["count=1..4", "n=1..3"])


def test_sizes_that_must_agree_are_checked_at_run_time(tmp_path):
    graph = """(float[1,1,L] x) => (float[1,2,L] y) {
      small = MaxPool<kernel_shape=[2], strides=[2]>(x)
      large = Resize(small, roi, scales)
      y = Concat<axis=1>(large, x) }"""
    model = parse(graph, roi=floats(0), scales=np.float32([1, 1, 2]))

    def compute(x):
        return [np.concatenate([x.reshape(1, 1, -1, 2).max(3).repeat(2, 2), x], 1)]

    over_sizes(tmp_path, model, compute, (1, 1, 4), (1, 1, 8), dims=["L=2..8"])
    np.save(tmp_path / "odd.npy", floats(1, 1, 5))
    for target in ("reference", "c"):
        options = ["--target", target, "--dim", "L=2..8", "--input", tmp_path / "odd.npy", "--output-dir", tmp_path]
        assert dlac("run", tmp_path / "model.onnx", *options).returncode == 2


def test_a_found_size_outlives_the_values_that_were_counted(tmp_path):
    graph = """(float[6] x) => (int64 count, float[K] ones) {
      positive = Relu(x) places = NonZero(positive) count = Size(places)
      length = Shape<start=1>(places) ones = ConstantOfShape<value = float[1] {1}>(length) }"""
    data = [np.float32([1, -1, 2, 3, 0, -4]), np.zeros(6, np.float32)]
    check(tmp_path, parse(graph), *(([x], [(x > 0).sum(), np.ones((x > 0).sum(), np.float32)]) for x in data))


def test_branches_may_give_different_sizes(tmp_path):
    graph = """(bool c, float[2] x) => (float[K] y) {
      r = If(c) <then_branch = t () => (float[4] a) { a = Concat<axis=0>(x, x) },
                 else_branch = e () => (float[2] b) { b = Identity(x) }>
      y = Neg(r) }"""
    x = floats(2)
    check(tmp_path, parse(graph), ([True, x], [-np.tile(x, 2)]), ([False, x], [-x]))
    assert dlac("compile", tmp_path / "model.onnx", "--target", "c", "-o", tmp_path).returncode == 0


DOUBLING_LOOP = """(float x, float limit) => (float last, float[T] all) {
  go = Less(x, limit)
  last, all = Loop(trips, go, x) <body = b (int64 i, bool c, float v) => (bool more, float next, float row) {
    next = Add(v, v) more = Less(next, limit) row = Identity(v) }> }"""


@pytest.mark.parametrize(("trips", "options"), [(10, []), (2**63 - 1, ["--dim", "loop_trips=0..10"])])
def test_a_loop_stops_when_its_data_says_so(tmp_path, trips, options):
    f = np.float32
    data_sets = ([f(1), f(5)], [f(8), f([1, 2, 4])]), ([f(9), f(5)], [f(9), f([])])
    check(tmp_path, parse(DOUBLING_LOOP, trips=np.int64(trips)), *data_sets, options=options)
    assert dlac("compile", tmp_path / "model.onnx", "--target", "c", "-o", tmp_path, *options).returncode == 0


def test_an_unbounded_loop_asks_for_a_bound(tmp_path):
    assert "--dim loop_trips=0..SIZE" in refusal(tmp_path, parse(DOUBLING_LOOP, trips=np.int64(2**63 - 1)))


def test_an_endless_loop_that_decides_a_shape_is_refused(tmp_path):
    graph = """(float[4] x) => (float[A,B] y) {
      shape = Loop(trips, go, start) <body = b (int64 i, bool c, int64[2] v) => (bool d, int64[2] w) {
        d = Identity(c) w = Abs(v) }>
      y = Reshape(x, shape) }"""
    model = parse(graph, trips=np.int64(2**63 - 1), go=True, start=np.int64([2, 2]))
    assert "more than 100000 trips" in refusal(tmp_path, model)


def test_a_loop_whose_state_grows_is_unrolled(tmp_path):
    graph = """(float[1] x) => (float[8] y) {
      y = Loop(trips, go, x) <body = b (int64 i, bool c, float[K] v) => (bool d, float[L] w) {
        d = Identity(c) minus = Neg(v) w = Concat<axis=0>(v, minus) }> }"""
    model = parse(graph, trips=np.int64(3), go=True)
    check(tmp_path, model, ([np.float32([1])], [np.float32([1, -1, -1, 1, -1, 1, 1, -1])]))


def test_a_recurrent_layer_takes_a_symbolic_length(tmp_path):
    w, r = floats(1, 3, 2), floats(1, 3, 3)
    graph = '(float[T,1,2] x) => (float[T,1,1,3] y) { y = RNN<hidden_size=3, direction="reverse">(x, w, r) }'

    def compute(x):
        states = [np.zeros((1, 3), np.float32)]
        for step in x[::-1]:
            states.append(np.tanh(step @ w[0].T + states[-1] @ r[0].T))
        return [np.stack(states[:0:-1])[:, None]]

    over_sizes(tmp_path, parse(graph, w=w, r=r), compute, (1, 1, 2), (5, 1, 2), dims=["T=1..6"])


X = floats(1, 2, 3, 4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("y = Affine<alpha=2.0, beta=3.0>(x)", 2 * X + 3),
        ("y = Scale<scale=2.0>(x)", 2 * X),
        ("y = ScaledTanh<alpha=2.0, beta=3.0>(x)", 2 * np.tanh(3 * X)),
        ("y = ParametricSoftplus<alpha=2.0, beta=3.0>(x)", 2 * np.log1p(np.exp(3 * X))),
        ("y = ImageScaler<scale=2.0, bias=[1.0, 5.0]>(x)", 2 * X + np.float32([[[1]], [[5]]])),
        ("y = Crop<border=[1, 0, 2, 1]>(x)", X[..., :2, 1:2]),
        ("y = Crop<border=[1, 2, 0, 0], scale=[1, 2]>(x)", X[..., 2:, 1:3]),
        ("y = ConstantFill<value=7.0, extra_shape=[2]>(x)", np.full((1, 2, 3, 4, 2), 7, np.float32)),
        ("y = GivenTensorFill<values=[1.0, 2.0], shape=[2, 1]>()", np.float32([[1], [2]])),
        ("y = GlobalLpPool<p=3>(x)", (abs(X) ** 3).sum((2, 3), keepdims=True) ** np.float32(1 / 3)),
        ("y = Upsample<scales=[1.0, 1.0, 2.0, 1.0]>(x)", X.repeat(2, 2)),
    ],
)
def test_old_operators_keep_their_meaning(tmp_path, nodes, expected):
    model = parse(f"(float[1,2,3,4] x) => (float y) {{ {nodes} }}", opset=8)
    check(tmp_path, model, ([X], [expected]), targets=["reference"])


def test_gru_unit_keeps_the_state_of_an_ended_sequence(tmp_path):
    graph = "(float[1,2,1] h, float[1,2,3] g) => (float[1,2,1] y) { y = GRUUnit(h, g, lengths, t) }"
    h, g = floats(1, 2, 1), floats(1, 2, 3)
    y = h * sigmoid(g[..., 1:2]) + np.tanh(g[..., 2:]) * sigmoid(-g[..., 1:2])
    y[0, 1] = h[0, 1]
    check(tmp_path, parse(graph, opset=8, lengths=np.int32([3, 2]), t=np.int32(2)), ([h, g], [y]))


def test_a_constant_output_keeps_its_own_type(tmp_path):
    model = parse("() => (float[2] y) { y = Constant<value = int64[2] {3, 4}>() }")
    result = dlac("run", save(tmp_path, model), "--target", "reference", "--output-dir", tmp_path)
    assert "declared as f32[2], but is i64[2]" in result.stderr
    output = onnx.numpy_helper.to_array(onnx.load_tensor(str(tmp_path / "output_0.pb")))
    assert output.dtype == np.int64 and output.tolist() == [3, 4]
